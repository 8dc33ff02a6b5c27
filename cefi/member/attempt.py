"""A fit that is under way at one member, and how its steps are carried out."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from cefi.api.resolved import ResolvedMethod
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.member.proposal import FitProposal
from cefi.protocol.guard import Guard
from cefi.protocol.messages import Message
from cefi.protocol.method import Method

log = logging.getLogger("cefi")


@dataclass
class Attempt:
    """One member's part in a fit that has been proposed, and is not finished yet.

    Attributes:
        is_resumed: whether the member goes on from the proposal's `base`.
        steps: how many requests of the leader's it has carried out.
        heard: when the last of these ended.
    """

    name: str
    leader: str
    proposal: FitProposal
    resolved: ResolvedMethod
    method: Method
    guard: Guard
    cuda_graphs: bool
    is_resumed: bool = False
    steps: int = 0
    heard: float = field(default_factory=time.monotonic)

    @property
    def fit(self) -> str:
        """The finished fit's name. Members that were told different things get different ones."""
        return self._named(self.method.node.fit)

    @property
    def is_finished(self) -> bool:
        return bool(self.method.node.fit)

    def step(self, message: Message) -> Message:
        """Carries out one of the method's operations, and gives the reply."""
        self.heard = float("inf")  # a step may take long
        node = self.method.node
        try:
            with SEEDING, torch.enable_grad(), computing_on(node.processor, self.cuda_graphs):
                return node.handle(message)
        finally:
            self.heard = time.monotonic()

    def _named(self, digest: str | None) -> str:
        named = f"{self.name} {digest} {self.proposal.model_dump_json()}"
        return hashlib.sha256(named.encode()).hexdigest()[:32]


@dataclass
class PrivateAttempt(Attempt):
    """An attempt under an epsilon. Once the member has sent its noisy message, it shows no more.

    It then learns from its exact records, and from numbers that the leader has chosen. Whether that
    fails could be made a test of a record, so the leader sees the same either way.

    Attributes:
        has_told: whether it has sent its message.
        is_learning: whether it has since been told something.
        has_failed: whether it could not learn from that.
    """

    has_told: bool = False
    is_learning: bool = False
    has_failed: bool = False

    @property
    def fit(self) -> str:
        return self._named(None)

    @property
    def is_finished(self) -> bool:
        return self.is_learning

    def step(self, message: Message) -> Message:
        exchange = self.guard.exchange(message.operation, self.method.node.position)
        if self.has_told and not exchange.reply:
            self.is_learning = True
            with self.hiding_failure():
                super().step(message)
            return Message(message.operation, {}, message.round)
        if self.is_learning:
            raise CefiError("under an epsilon, it sends nothing once it has begun to learn")
        reply = super().step(message)
        self.has_told = self.has_told or bool(exchange.reply)
        return reply

    @contextmanager
    def hiding_failure(self) -> Iterator[None]:
        """Logs an error and notes it, and lets nobody else know of it."""
        try:
            yield
        except Exception:
            log.exception("the fit %s has failed here. No peer is told so.", self.fit[:12])
            self.has_failed = True
