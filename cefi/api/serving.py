"""From a fitted node to a device's layers, and from layers back to nodes that answer."""

from collections.abc import Sequence

import torch

from cefi.api import doubts, fingerprint
from cefi.api.chosen import Chosen
from cefi.api.device import Device
from cefi.api.familiarity import Familiarity
from cefi.api.layers import About, Layers
from cefi.api.own_view import OwnView
from cefi.api.participant import DeviceParticipant
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.recipes import OUR_CLASSES, Recipe
from cefi.methods.assemble import options_of
from cefi.protocol.assembly import Assembly, Wrap
from cefi.protocol.method import AnswersAlone, Method
from cefi.protocol.node import TENSORS, Node
from cefi.protocol.peers import Peers
from cefi.protocol.transport import InProcess

CPU = torch.device("cpu")


def keep(node: Node, me: DeviceParticipant, chosen: Chosen) -> Layers:
    assert node.fit
    about = About(
        fit=node.fit if chosen.kind.cooperates else "alone",
        position=node.position,
        name=me.device.name,
        own_classes=me.device.class_names,
        classes=node.classes,
        feature_shape=me.feature_shape,
        method=chosen.choice,
        settings=chosen.settings,
        columns=me.columns,
        layout=me.layout,
    )
    states = {g: {k: v.detach().cpu() for k, v in s.items()} for g, s in node.states().items()}
    states[TENSORS] |= me.keepsakes()
    if _minds_far_queries(chosen.kind, about):
        states[TENSORS] |= Familiarity.fit(me.familiar_features()).tensors()
    layers = Layers(about, states)
    if chosen.kind.rests_on_shared_set and not chosen.kind.hedges:
        _examine(revive(Node(node.position, me, node.seed, node.host), layers, chosen), me, about)
    doubts.announce(about.doubts)
    return layers


def _minds_far_queries(kind: type[Method], about: About) -> bool:
    """The papers' methods stay as they were published, and a user's class as it is written."""
    has_rule = about.method.code in OUR_CLASSES and bool(about.method.options.get("rule"))
    return has_rule or issubclass(kind, AnswersAlone)


@torch.no_grad()
def _examine(method: Method, me: DeviceParticipant, about: About) -> None:
    """Notes the device's doubts. It asks nobody: all that it needs has come in the fit."""
    node = method.node
    alone = Peers(node.position, [node.position], InProcess({}, node.processor), node.handle)
    faults = list(doubts.about_shared_set(method, me, method.assumed_counts(None, alone)))
    # `cefi` stays as the paper has it, and a user's class as it is written.
    about.leans = bool(faults and isinstance(method.options, Recipe) and method.options.rule)
    remedy = " Its answers will lean on the origin's own model." if about.leans else ""
    about.doubts = [
        f"{fault}. The fit may be worse than Solo.{remedy} {doubts.MEASURE}" for fault in faults
    ]
    if not faults and (answer := method.rehearsal(alone)):
        view = OwnView.of(method, answer, node.shared_logits, alone)
        names = {node.position: me.device.name or str(node.position)}
        about.doubts = list(doubts.about_answers(view, node.position, names))


def revive(node: Node, layers: Layers, chosen: Chosen) -> Method:
    """No class is imported because a file names it: it is one of ours, or the one given."""
    about, code = layers.about, layers.about.method.code
    if code in OUR_CLASSES:
        kind: type[Method] = resolve(code)
    elif code.partition(":")[2] == chosen.choice.code.partition(":")[2]:
        kind = chosen.kind
    else:
        raise CefiError(f"these layers were fitted by {code}; give that class as the method")
    node.classes, node.fit = about.classes, about.fit
    if isinstance(node.me, DeviceParticipant):
        node.me.resume(layers)
    method = kind(node, about.settings, options_of(kind, about.method.options))
    method.restore(layers.states)
    # Layers of format 2 know only their fingerprint's few samples.
    seen = node.tensors.get(f"{fingerprint.KIND}/features")
    if seen is not None and _minds_far_queries(kind, about) and not Familiarity.of(node.tensors):
        filled = torch.where(seen.isnan(), seen.nanmedian(0).values.nan_to_num(), seen)
        node.tensors |= Familiarity.fit(filled).tensors()
    return method


def serve(
    fitted: Sequence[tuple[Device, Layers]], chosen: Chosen, seed: int, wrap: Wrap | None
) -> Assembly[Method]:
    """On the CPU: cooperative layers are small, and a query may be a single row."""
    kept = {layers.about.position: layers for _, layers in fitted}
    members = {layers.about.position: DeviceParticipant(device, CPU) for device, layers in fitted}
    return Assembly(
        lambda node: revive(node, kept[node.position], chosen), members, seed, CPU, wrap
    )
