"""From a fitted node to a device's layers, and from layers back to nodes that answer."""

from collections.abc import Sequence

import torch

from cefi.adapters import fingerprint
from cefi.answering.familiarity import Familiarity
from cefi.answering.reply import Safeguards
from cefi.api.device import Device
from cefi.api.origin import announce
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.core.errors import CefiError
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import PROTECTIONS, Settings, keys_read, values_of
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS, Node
from cefi.protocol.transport import Wrap
from cefi.stored.layers import Layers, LayersMetadata

CPU = torch.device("cpu")


def keep(method: Method, resolved: ResolvedMethod) -> Layers:
    """Gives the layers of a device whose fit has just ended, and warns of a poor shared set."""
    node, me = method.node, method.node.me
    assert node.fit and isinstance(me, DeviceParticipant)
    read = {*keys_read(resolved.spec, resolved.settings), *PROTECTIONS}
    safeguards = Safeguards.after_fit(method, str(me.device))
    about = LayersMetadata(
        fit=node.fit if resolved.spec.cooperates else "alone",
        position=node.position,
        name=me.device.name,
        own_classes=me.device.class_names,
        classes=node.classes,
        feature_shape=me.feature_shape,
        method=resolved.ref,
        settings=Settings.model_validate(values_of(resolved.settings, read)),
        columns=me.columns,
        doubts=list(safeguards.doubts),
        leans=safeguards.leans,
        records=me.records_mark() if resolved.spec.is_additive else None,
        layout=me.layout,
    )
    states = {g: {k: v.detach().cpu() for k, v in s.items()} for g, s in node.states().items()}
    states[TENSORS] |= me.extra_state()
    if safeguards.seen:
        states[TENSORS] |= safeguards.seen.tensors()
    announce(about.doubts)
    return Layers(about, states)


def load_method(node: Node, layers: Layers, resolved: ResolvedMethod) -> Method:
    """Restores a method from layers. Its class is ours or the given one: no file imports one."""
    about = layers.metadata
    ref, given = about.method, resolved.method
    if not ref.is_ours and ref.name.partition(":")[2] != given.ref.name.partition(":")[2]:
        raise CefiError(f"these layers were fitted by {ref.name}; give that class as the method")
    found = MethodClass.of(ref, None if ref.is_ours else given.kind)
    node.classes, node.fit = about.classes, about.fit
    if isinstance(node.me, DeviceParticipant):
        node.me.resume(layers)
    method = found.at(node, about.settings)
    method.restore(layers.states)
    # Layers of format 2 know only their fingerprint's few samples.
    seen = node.tensors.get(f"{fingerprint.KIND}/features")
    if seen is not None and found.spec.doubts_far_queries and not Familiarity.of(node.tensors):
        filled = torch.where(seen.isnan(), seen.nanmedian(0).values.nan_to_num(), seen)
        node.tensors |= Familiarity.fit(filled, filled[:0]).tensors()
    return method


def serve(
    fitted: Sequence[tuple[Device, Layers]], resolved: ResolvedMethod, seed: int, wrap: Wrap | None
) -> LocalCluster[Method]:
    """Loads fitted devices for queries, on the CPU: layers are small, and a query may be a row."""
    kept = {layers.metadata.position: layers for _, layers in fitted}
    members = {
        layers.metadata.position: DeviceParticipant(device, CPU) for device, layers in fitted
    }
    return LocalCluster(
        lambda node: load_method(node, kept[node.position], resolved), members, seed, CPU, wrap
    )
