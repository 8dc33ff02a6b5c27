"""The others, as one participant reaches them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from cefi.protocol.messages import Message, Tensors
from cefi.protocol.node import Node
from cefi.protocol.transport import InProcess, Round, Step, Transport, copied


@dataclass(frozen=True)
class Peers:
    """The others, as one participant reaches them.

    Attributes:
        me: this participant's position.
        members: the positions of those who take part, this one's too, unless it is only a server.
        ledger: the bytes that have crossed, by kind.
        failed: over a network, those who have not answered a query, and why.
    """

    me: int
    members: Sequence[int]
    transport: Transport
    handle_own: Callable[[Message], Message]
    ledger: Counter[str] = field(default_factory=Counter)
    failed: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def none(cls, node: Node) -> Self:
        """Gives the peers of a participant that asks nobody."""
        return cls(node.position, [node.position], InProcess({}, node.processor), node.handle)

    def ask(self, messages: Round) -> dict[int, Message]:
        """Sends a round of messages, and gives the replies. One to oneself does not cross.

        Over a network, a query's round lacks the replies of peers that have failed.
        """
        replies = {}
        if self.me in messages:
            replies[self.me] = copied(self.handle_own(copied(messages[self.me])))
        others = {to: message for to, message in messages.items() if to != self.me}
        replies |= self.transport.deliver(self.me, others)
        return {peer: replies[peer] for peer in messages if peer in replies}

    def ask_all(
        self, operation: str, tensors: Tensors | None = None, round: int = 0
    ) -> dict[int, Message]:
        """Sends one message to every member."""
        return self.ask(dict.fromkeys(self.members, Message(operation, tensors or {}, round)))

    def repeating(self, step: Step) -> Step:
        """Wraps a step whose rounds recur with the same shapes. See `cefi.core.replay.Replayed`."""
        return self.transport.repeating(step)
