"""All the participants in one process. The benchmark and the library both run methods this way."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import torch

from cefi.protocol.defence import Defence, defended
from cefi.protocol.method import Answer, Method, Part, SeesEveryone
from cefi.protocol.node import SERVER, Host, Node
from cefi.protocol.participant import Participant
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Counted, InProcess, Transport

P = TypeVar("P", bound=Part)
M = TypeVar("M", bound=Method)
Wrap = Callable[[Transport], Transport]


class Assembly(Generic[P]):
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

    def peers(self, me: int, members: Sequence[int] | None = None) -> tuple[Peers, Counter[str]]:
        """The others as `me` reaches them, and a new ledger of what then crosses."""
        is_query = bool(self.nodes[me].fit)
        defences = {k: Defence.of(part, is_query) for k, part in self.instances.items()}
        handlers = {k: defences[k].serving(node.handle) for k, node in self.nodes.items()}
        counted = Counted(InProcess(handlers, self.host.processor))
        transport = defended(self.wrap(counted) if self.wrap else counted, defences)
        return Peers(me, members or self.members, transport, self.nodes[me].handle), counted.ledger

    def fit(self: "Assembly[M]") -> Counter[str]:
        """Gives the bytes sent, by kind."""
        if self.instances[self.coordinator].cooperates:
            meetings = {self.coordinator: self.members}
        else:
            meetings = {k: [k] for k in self.members}
        for leader, members in meetings.items():
            method, (peers, ledger) = self.instances[leader], self.peers(leader, members)
            method.open(peers)
            method.lead(peers)
            method.close(peers)
        return ledger

    @torch.no_grad()
    def answer(
        self: "Assembly[M]",
        origin: int,
        inputs: Any,
        rule: str | None = None,
        members: Sequence[int] | None = None,
    ) -> tuple[Answer, int]:
        """The answer, and the bytes sent for it."""
        peers, ledger = self.peers(origin, members)
        return self.instances[origin].answer(inputs, peers, rule), ledger.total()
