"""From a fitted node to a device's layers, and from layers back to nodes that answer."""

from collections.abc import Sequence

import torch

from cefi.adapters import fingerprint
from cefi.answering.familiarity import Familiarity
from cefi.answering.own_view import OwnView
from cefi.api import fit_warnings
from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.core.errors import CefiError
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import PROTECTIONS, Settings, keys_read, values_of
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS, Node
from cefi.protocol.peers import Peers
from cefi.protocol.transport import InProcess, Wrap
from cefi.stored.layers import Layers, LayersMetadata

CPU = torch.device("cpu")


def keep(node: Node, me: DeviceParticipant, resolved: ResolvedMethod) -> Layers:
    assert node.fit
    read = {*keys_read(resolved.spec, resolved.settings), *PROTECTIONS}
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
        layout=me.layout,
    )
    states = {g: {k: v.detach().cpu() for k, v in s.items()} for g, s in node.states().items()}
    states[TENSORS] |= me.extra_state()
    if resolved.spec.doubts_far_queries:
        states[TENSORS] |= Familiarity.fit(me.familiar_features()).tensors()
    layers = Layers(about, states)
    if resolved.spec.rests_on_shared_set and not resolved.spec.hedges:
        _examine(
            load_method(Node(node.position, me, node.seed, node.host), layers, resolved), me, about
        )
    fit_warnings.announce(about.doubts)
    return layers


@torch.no_grad()
def _examine(method: Method, me: DeviceParticipant, about: LayersMetadata) -> None:
    """Notes the device's fit_warnings. It asks nobody: all that it needs has come in the fit."""
    node = method.node
    alone = Peers(node.position, [node.position], InProcess({}, node.processor), node.handle)
    faults = list(fit_warnings.about_shared_set(method, me, method.assumed_counts(None, alone)))
    about.leans = bool(faults) and method.spec.may_lean
    remedy = " Its answers will lean on the origin's own model." if about.leans else ""
    about.doubts = [
        f"{fault}. The fit may be worse than Solo.{remedy} {fit_warnings.MEASURE}"
        for fault in faults
    ]
    if not faults and (answer := method.predict_shared(alone)):
        view = OwnView.of(method, answer, node.shared_logits, alone)
        names = {node.position: me.device.name or str(node.position)}
        about.doubts = list(fit_warnings.about_answers(view, node.position, names))


def load_method(node: Node, layers: Layers, resolved: ResolvedMethod) -> Method:
    """No class is imported because a file names it: it is one of ours, or the one given."""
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
        node.tensors |= Familiarity.fit(filled).tensors()
    return method


def serve(
    fitted: Sequence[tuple[Device, Layers]], resolved: ResolvedMethod, seed: int, wrap: Wrap | None
) -> LocalCluster[Method]:
    """On the CPU: cooperative layers are small, and a query may be a single row."""
    kept = {layers.metadata.position: layers for _, layers in fitted}
    members = {
        layers.metadata.position: DeviceParticipant(device, CPU) for device, layers in fitted
    }
    return LocalCluster(
        lambda node: load_method(node, kept[node.position], resolved), members, seed, CPU, wrap
    )
