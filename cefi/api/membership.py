"""Joining and leaving without a new fit, which a method of one message each allows."""

from collections.abc import Sequence

from cefi.api.chosen import Chosen
from cefi.api.device import Device
from cefi.api.layers import Layers
from cefi.api.serving import serve
from cefi.core.recipes import ADDITIVE, choose
from cefi.methods.additive import Additive
from cefi.protocol.assembly import Assembly
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS


def resume(assembly: Assembly[Method], held: Sequence[Layers | None], chosen: Chosen) -> None:
    """Lets the last member join the others' fit. If it cannot, the fit asks everybody again."""
    fits, positions = {layers and layers.about.fit for layers in held}, []
    for position, layers in enumerate(held):
        method = assembly.instances[position]
        if not layers or len(fits) > 1 or not take_up(method, layers, chosen, len(held)):
            return
        positions.append(layers.about.position)
    coordinator = assembly.instances[assembly.coordinator]
    assert isinstance(coordinator, Additive)
    coordinator.founders = positions


def take_up(method: Method, layers: Layers, chosen: Chosen, members: int) -> bool:
    """Restores a founder's part in a fit of so many `members`, and says if that can be joined."""
    is_alike = (layers.about.method, layers.about.settings) == (chosen.choice, chosen.settings)
    if not (is_alike and isinstance(method, Additive)):
        return False
    method.restore(layers.states)
    return method.can_be_joined(members)


def without(device: Device, held: Layers, gone: Layers, chosen: Chosen) -> Layers:
    """A device's layers, once the one that holds `gone` has left."""
    if held.about.method not in map(choose, ADDITIVE):
        return held.without(gone.about.position)
    method = serve([(device, held)], chosen, 0, None).instances[held.about.position]
    assert isinstance(method, Additive)
    method.withdraw(gone.about.position, gone.states[TENSORS])
    node = method.node
    return Layers(
        held.about.model_copy(update={"fit": node.fit, "classes": node.classes}), node.states()
    )
