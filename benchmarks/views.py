"""Aligning bare feature matrices, with no model or data set around them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.core.settings import Settings
from cefi.methods.alignment import CONSENSUS, Aligner, Alignment
from cefi.protocol.assembly import Assembly, Wrap


class Viewer(DeviceParticipant):
    """Its copy of the shared set is its view of it."""

    def __init__(self, view: Tensor) -> None:
        super().__init__(Device.without_model(), view.device, view)

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        view: Tensor = inputs
        return view


def aligned(
    kind: type[Aligner], views: Sequence[Tensor], settings: Settings, wrap: Wrap | None = None
) -> tuple[Alignment, Counter[str]]:
    """The layers, and the ledger."""
    viewers = dict(enumerate(map(Viewer, views)))
    assembly = Assembly(lambda node: kind(node, settings), viewers, 0, views[0].device, wrap)
    peers, ledger = assembly.peers(0)
    assembly.instances[0].lead(peers)
    layers = [node.layers[CONSENSUS] for node in assembly.nodes.values()]
    return Alignment(layers, assembly.curves.get("all devices", [])), ledger
