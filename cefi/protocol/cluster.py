"""All the participants in one process. The benchmark and the library both run methods this way."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import torch

from cefi.protocol.connection import connect
from cefi.protocol.defence import Defence
from cefi.protocol.method import Answer, Method, Part, SeesEveryone
from cefi.protocol.node import SERVER, Host, Node
from cefi.protocol.participant import Participant
from cefi.protocol.peers import Peers
from cefi.protocol.transport import InProcess, Wrap

P = TypeVar("P", bound=Part)
M = TypeVar("M", bound=Method)


class LocalCluster(Generic[P]):
    """Builds a node, and an instance of the method, for each participant.

    Args:
        participants: by position. A method that has a server needs one at `SERVER` too.
        wrap: puts a user's wrappers around the transport. They see messages as they cross, after
            any defence, and the ledger counts what they pass on.
    """

    def __init__(
        self,
        build: Callable[[Node], P],
        participants: Mapping[int, Participant],
        seed: int,
        processor: torch.device,
        wrap: Wrap | None = None,
    ) -> None:
        self.host, self.wrap = Host(processor), wrap
        self.nodes = {k: Node(k, me, seed, self.host) for k, me in participants.items()}
        self.instances = {k: build(node) for k, node in self.nodes.items()}
        self.members = [k for k in participants if k != SERVER]
        self.coordinator = SERVER if SERVER in participants else self.members[0]
        for instance in self.instances.values():
            for part in instance.parts:
                if isinstance(part, SeesEveryone):
                    part.meet(self.nodes)

    @property
    def curves(self) -> dict[str, list[dict[str, float]]]:
        return {name: curve for node in self.nodes.values() for name, curve in node.curves.items()}

    def peers(self, me: int, members: Sequence[int] | None = None) -> Peers:
        """The others as `me` reaches them, with a new ledger."""
        is_query = bool(self.nodes[me].fit)
        handlers = {
            k: Defence.of(part, is_query).serving(part.node.handle)
            for k, part in self.instances.items()
        }
        carrier = InProcess(handlers, self.host.processor)
        return connect(self.instances[me], members or self.members, carrier, self.wrap)

    def fit(self: "LocalCluster[M]") -> Counter[str]:
        """Gives the bytes sent, by kind."""
        if self.instances[self.coordinator].spec.cooperates:
            meetings = {self.coordinator: self.members}
        else:
            meetings = {k: [k] for k in self.members}
        for leader, members in meetings.items():
            self.instances[leader].coordinate(peers := self.peers(leader, members))
        return peers.ledger

    @torch.no_grad()
    def answer(self: "LocalCluster[M]", origin: int, inputs: Any) -> tuple[Answer, int]:
        """The answer, and the bytes sent for it."""
        peers = self.peers(origin)
        return self.instances[origin].answer(inputs, peers), peers.ledger.total()
