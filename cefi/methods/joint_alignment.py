"""An alignment that is one function of every participant's features.

It is `(features, settings, channel, seed) -> Alignment`. Nothing holds it to the channel.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.settings import Settings
from cefi.methods.alignment import CONSENSUS, Aligner, Alignment
from cefi.methods.stored_layers import check_storable
from cefi.protocol.messages import Message
from cefi.protocol.method import SeesEveryone, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers

KINDS = (
    "class_counts",
    "consensus",
    "embedding",
    "gradient",
    "logits",
    "scores",
    "whitened_features",
)


class JointAlignment(Aligner, SeesEveryone):
    def __init__(self, node: Node, settings: Settings, function: Callable[..., Any]) -> None:
        super().__init__(node, settings)
        self.function = function

    def fit(self, peers: Peers) -> None:
        nodes = [self.everyone[member] for member in peers.members]
        features = [node.shared_features for node in nodes]
        found = self.function(features, self.settings, Channel(peers, nodes), self.node.seed)
        if not isinstance(found, Alignment) or len(found.layers) != len(nodes):
            raise CefiError("an alignment must give an Alignment with a layer for each device")
        for node, layer in zip(nodes, found.layers, strict=True):
            check_storable(layer)
            node.layers[CONSENSUS] = layer
        self.node.curves["all devices"] = found.curve

    @operation
    def receive(self, message: Message) -> None:
        self.node.tensors |= message.tensors


class Channel:
    """Sends real messages on the function's behalf. Participants are numbered as `features` are."""

    def __init__(self, peers: Peers, nodes: Sequence[Node]) -> None:
        self._transport, self._nodes = peers.transport, nodes

    def send(self, kind: str, payload: Tensor, sender: int, receiver: int) -> Tensor:
        """The receiver's copy. Talking to oneself is free."""
        if kind not in KINDS:
            raise CefiError(f"{kind!r} may not leave a device; only {list(KINDS)} may")
        if sender == receiver:
            return payload.detach()
        node, message = self._nodes[receiver], Message("receive", {kind: payload})
        self._transport.deliver(self._nodes[sender].position, {node.position: message})
        return node.tensors.pop(kind)

    def gather(self, kind: str, payloads: Sequence[Tensor], receiver: int = 0) -> list[Tensor]:
        return [self.send(kind, payload, k, receiver) for k, payload in enumerate(payloads)]

    def broadcast(self, kind: str, payload: Tensor, devices: int, sender: int = 0) -> Tensor:
        """What the last of the receivers got."""
        copies = [self.send(kind, payload, sender, k) for k in range(devices) if k != sender]
        return copies[-1] if copies else payload.detach()
