"""Aligning bare feature matrices, with no model or data set around them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.methods.alignment import CONSENSUS, Aligner
from cefi.methods.catalogue import Settings
from cefi.models.training import Curve
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.transport import Wrap


@dataclass
class Alignment:
    layers: list[nn.Module]
    curve: Curve


class Viewer(DeviceParticipant):
    """Its copy of the shared set is its view of it."""

    def __init__(self, view: Tensor) -> None:
        super().__init__(Device.of_server(), view.device, view)

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        view: Tensor = inputs
        return view


def aligned(
    kind: type[Aligner], views: Sequence[Tensor], settings: Settings, wrap: Wrap | None = None
) -> tuple[Alignment, Counter[str]]:
    """The layers, and the ledger."""
    viewers = dict(enumerate(map(Viewer, views)))
    cluster = LocalCluster(lambda node: kind(node, settings), viewers, 0, views[0].device, wrap)
    peers = cluster.peers(0)
    cluster.instances[0].lead(peers)
    layers = [node.layers[CONSENSUS] for node in cluster.nodes.values()]
    return Alignment(layers, cluster.curves.get("all devices", [])), peers.ledger
