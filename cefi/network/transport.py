"""The transport whose participants are other members, reached through the hub."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from cefi.core.errors import CefiError
from cefi.network.asking import Patience, PeerError
from cefi.network.envelopes import Envelope, opened
from cefi.network.link import Link
from cefi.network.sent_log import SentLog
from cefi.protocol.guard import Guard
from cefi.protocol.messages import Message
from cefi.protocol.transport import Round, Transport, copied


@dataclass
class Remote(Transport):
    """Delivers a round's messages to peers, and checks their replies.

    In a fit, a peer that fails ends it. In a query it is left out, and `failed` says why.

    Attributes:
        names: the members, by position.
        local: handlers in this process: a server's own client.
    """

    link: Link
    log: SentLog
    envelope: Envelope
    names: Sequence[str]
    guard: Guard
    patience: Patience
    local: Mapping[int, Callable[[Message], Message]] = field(default_factory=dict)
    failed: dict[int, str] = field(default_factory=dict)
    _steps: Counter[int] = field(default_factory=Counter)
    _deadline: float | None = None

    @property
    def failures(self) -> Mapping[int, str]:
        return self.failed

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        replies = {
            k: copied(self.local[k](copied(m))) for k, m in messages.items() if k in self.local
        }
        asked = {k: m for k, m in messages.items() if k not in self.local and k not in self.failed}
        requests = {self.names[k]: self._sealed(k, message) for k, message in asked.items()}
        answers = self.link.ask(requests, self._patience())
        for peer, request in asked.items():
            try:
                replies[peer] = self._reply(peer, request, answers[self.names[peer]])
            except CefiError as error:
                if self.envelope.purpose != "query":
                    raise CefiError(f"the fit failed at {self.names[peer]}: {error}") from error
                self.failed[peer] = str(error)
        return {peer: replies[peer] for peer in messages if peer in replies}

    def _sealed(self, peer: int, message: Message) -> bytes:
        self._steps[peer] += 1
        envelope = self.envelope.model_copy(update={"step": self._steps[peer]})
        return self.log.sealed(self.names[peer], envelope, message)

    def _patience(self) -> Patience:
        """How long the next round may take. All the rounds of a query share one time-out."""
        if self.patience.renews:
            return self.patience
        if self._deadline is None:
            self._deadline = time.monotonic() + self.patience.seconds
            return self.patience
        return Patience(max(0.01, self._deadline - time.monotonic()))

    def _reply(self, peer: int, request: Message, answer: bytes | PeerError) -> Message:
        if isinstance(answer, PeerError):
            raise answer
        reply = opened(answer)[1]
        self.guard.check_reply(peer, request, reply)
        return moved(reply, self.guard.processor)


def moved(message: Message, processor: torch.device) -> Message:
    return replace(
        message, tensors={n: value.to(processor) for n, value in message.tensors.items()}
    )
