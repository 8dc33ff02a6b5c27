"""What carries a round of messages, and what can be wrapped around it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from cefi.core.replay import Replayed
from cefi.protocol.messages import Message

Round = Mapping[int, Message]
Step = Callable[[], Tensor]
Handle = Callable[[Message], Message]


class Transport(ABC):
    @property
    def failures(self) -> Mapping[int, str]:
        """The peers that have not answered so far, and why."""
        return {}

    @abstractmethod
    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        """Hand each participant its message, and bring back the replies."""

    def repeating(self, step: Step) -> Step:
        """`step` sends the same shapes whenever it is called, which a transport may exploit."""
        return step


class InProcess(Transport):
    """A receiver gets a copy, as it would over a network. A repeated step is one CUDA graph."""

    def __init__(self, handlers: Mapping[int, Handle], processor: torch.device) -> None:
        self.handlers, self.processor = handlers, processor

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        return {to: copied(self.handlers[to](copied(message))) for to, message in messages.items()}

    def repeating(self, step: Step) -> Step:
        return Replayed(step, self.processor)


def copied(message: Message) -> Message:
    """Cut off from the sender's autograd graph, and from its memory unless nobody changes that."""
    tensors = {
        name: value.detach() if message.read_only else value.detach().clone()
        for name, value in message.tensors.items()
    }
    return replace(message, tensors=tensors)


class Wrapper(Transport):
    """Sees, and may change, every request and reply. Override `carry`.

    Its Python must run for every message, so no step beneath it is replayed as a CUDA graph.
    """

    def __init__(self, inner: Transport) -> None:
        self.inner = inner

    def carry(self, message: Message, sender: int, receiver: int) -> Message:
        """What the receiver gets. Give a new message, and leave this one's tensors as they are."""
        return message

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        sent = {to: self.carry(message, sender, to) for to, message in messages.items()}
        replies = self.inner.deliver(sender, sent)
        return {peer: self.carry(reply, peer, sender) for peer, reply in replies.items()}


class Counted(Wrapper):
    """Keeps the ledger: the bytes of the tensors that cross, by kind."""

    def __init__(self, inner: Transport) -> None:
        super().__init__(inner)
        self.ledger: Counter[str] = Counter()

    def carry(self, message: Message, sender: int, receiver: int) -> Message:
        for name, value in message.tensors.items():
            self.ledger[name.partition("/")[0]] += value.nbytes
        return message

    def repeating(self, step: Step) -> Step:
        """A replay runs no Python, and sends what the step sent when it last did."""
        sent: Counter[str] = Counter()

        def noted() -> Tensor:
            ledger, self.ledger = self.ledger, sent
            sent.clear()
            try:
                return step()
            finally:
                self.ledger = ledger

        repeat = self.inner.repeating(noted)

        def counted() -> Tensor:
            result = repeat()
            self.ledger.update(sent)
            return result

        return counted


Wrap = Callable[[Transport], Transport]
