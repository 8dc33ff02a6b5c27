"""Joining and leaving without a new fit, which a method of one message each allows."""

from collections.abc import Sequence

from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import serve
from cefi.core.errors import CefiError
from cefi.methods.catalogue import settings_read
from cefi.protocol.abilities import Withdrawing
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import Participant
from cefi.stored.device_store import check_model
from cefi.stored.layers import Layers


def resume(
    cluster: LocalCluster[Method], held: Sequence[Layers | None], resolved: ResolvedMethod
) -> None:
    """Lets the last member join the others' fit. If it cannot, the fit asks everybody again."""
    fits, positions = {layers and layers.metadata.fit for layers in held}, []
    for position, layers in enumerate(held):
        method = cluster.instances[position]
        if not layers or len(fits) > 1 or not take_up(method, layers, resolved, len(held)):
            return
        positions.append(layers.metadata.position)
    leader = cluster.instances[cluster.coordinator]
    if isinstance(leader, Withdrawing):
        leader.founders = positions


def take_up(method: Method, layers: Layers, resolved: ResolvedMethod, members: int) -> bool:
    """Restores a founder's part in a fit of so many `members`, and says if that can be joined."""
    fitted, spec = layers.metadata, resolved.spec
    then, now = (settings_read(spec, one.settings) for one in (fitted, resolved))
    if not isinstance(method, Withdrawing) or (fitted.method, then) != (resolved.ref, now):
        return False
    if not _would_say_the_same(method.node.me, layers):
        return False
    method.restore(layers.states)
    return method.can_be_joined(members)


def _would_say_the_same(me: Participant, layers: Layers) -> bool:
    """Says whether the records and the model are still those that the old message came from."""
    assert isinstance(me, DeviceParticipant)
    try:
        check_model(me.device, layers)
    except CefiError:
        return False
    return not me.has_records or me.records_mark() == layers.metadata.records


def without(device: Device, held: Layers, gone: Layers, resolved: ResolvedMethod) -> Layers:
    """Gives a device's layers, once the one that holds `gone` has left."""
    method = serve([(device, held)], resolved, 0, None).instances[held.metadata.position]
    if not isinstance(method, Withdrawing):
        return held.without(gone.metadata.position)
    method.withdraw(gone.metadata.position, gone.states[TENSORS])
    node = method.node
    return Layers(
        held.metadata.model_copy(update={"fit": node.fit, "classes": node.classes}), node.states()
    )
