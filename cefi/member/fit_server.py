"""What a member does for its peers: it weighs their proposals, takes part in fits, and answers."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import torch
from pydantic import ValidationError

from cefi.api.joining import take_up
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import keep
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError
from cefi.member.attempt import Attempt, PrivateAttempt
from cefi.member.fits import Stored
from cefi.member.proposal import FitProposal, SharedSet
from cefi.member.store import FitStore
from cefi.network.envelopes import Envelope
from cefi.network.roster import Roster
from cefi.network.transport import moved
from cefi.protocol.defence import Defence
from cefi.protocol.guard import TEXT, check
from cefi.protocol.messages import Message, to_json
from cefi.protocol.method import Method
from cefi.protocol.node import Host, Node

log = logging.getLogger("cefi")


@dataclass
class FitServer:
    """Takes part in one fit at a time, and answers peers' queries by the stored ones.

    Attributes:
        accepted: the methods that it agrees to, by name.
        leaders: the peers whose fits it joins; with None, any.
    """

    store: FitStore
    accepted: Mapping[str, ResolvedMethod]
    leaders: Collection[str] | None
    processor: torch.device
    cuda_graphs: bool
    patience: float
    attempt: Attempt | None = None

    def __post_init__(self) -> None:
        self.name, self.shared_set = self.store.name, SharedSet.of(self.store.shared)

    @property
    def live_attempt(self) -> Attempt | None:
        """The fit that is under way, unless its leader has long been silent."""
        attempt = self.attempt
        if not attempt or attempt.leader == self.name:
            return attempt
        return attempt if time.monotonic() - attempt.heard < self.patience else None

    def resolved(self, method: str) -> ResolvedMethod:
        """An accepted method, under the protections that the member's fits have had."""
        return self.accepted[method].after(self.store.protections)

    @property
    def is_under_epsilon(self) -> bool:
        """Whether peers may learn of its records only through its noisy messages."""
        asked = [resolved.settings for resolved in self.accepted.values()]
        inherited = [fitted.settings for fitted in self.store.protections]
        return any(settings.privacy.epsilon for settings in asked + inherited)

    @torch.no_grad()
    def answer(self, peer: str, envelope: Envelope, message: Message) -> Message:
        """Answers a peer's query, by the fit that the peer names."""
        if self.is_under_epsilon:  # or its refusals would show which fits it has kept
            raise CefiError("under an epsilon, it answers no queries")
        served = self.store.served(envelope.fit)
        if peer not in served.stored.members:
            raise CefiError(f"{peer} has no part in the fit {envelope.fit[:12]}")
        served.guard.check_request(served.method.node.position, message, is_query=True)
        return Defence.of(served.method, is_query=True).serving(served.method.node.handle)(message)

    def take_part(self, peer: str, envelope: Envelope, message: Message) -> Message:
        """Carries out a leader's request: a proposal, a step, or the word to store or abandon."""
        if envelope.purpose == "propose":
            check(message, {"proposal": TEXT}, {})
            try:
                proposal = FitProposal.model_validate(to_json(message["proposal"]))
            except ValidationError as error:
                raise CefiError(f"the proposal makes no sense: {error}") from error
            is_resumed = self.propose(peer, envelope.fit, proposal).is_resumed
            return Message(message.operation, round=int(is_resumed))
        attempt = self.led_by(peer, envelope)
        if envelope.purpose == "fit":
            if envelope.step != attempt.steps + 1:
                raise CefiError(f"it has carried out step {attempt.steps}, not {envelope.step - 1}")
            attempt.steps = envelope.step
            attempt.guard.check_request(attempt.method.node.position, message, is_query=False)
            return self.step_for_peer(moved(message, self.processor))
        {"store": self.keep, "abandon": self.end}[envelope.purpose]()
        return Message(message.operation)

    def led_by(self, peer: str, envelope: Envelope) -> Attempt:
        attempt = self.attempt
        if not attempt or (attempt.name, attempt.leader) != (envelope.fit, peer):
            raise CefiError("it knows of no such fit. It may have been restarted; fit again.")
        return attempt

    def propose(self, leader: str, name: str, proposal: FitProposal) -> Attempt:
        """Begins the proposed fit, or refuses it.

        Nothing that a proposal names is imported or run. It only chooses among the own methods.
        """
        if self.leaders is not None and leader not in {*self.leaders, self.name}:
            raise CefiError(f"it lets only {sorted({*self.leaders, self.name})} lead a fit")
        if self.attempt and (self.attempt.name, self.attempt.leader) == (name, leader):
            return self.attempt  # a repeated proposal
        # A leader that has been restarted may begin again at once.
        if (other := self.live_attempt) and (leader == self.name or leader != other.leader):
            raise CefiError(f"{self.name} is in a fit that {other.leader} leads")
        if proposal.method not in self.accepted:
            raise CefiError(f"it accepts {sorted(self.accepted)}, and not {proposal.method[:80]!r}")
        if strangers := set(proposal.members) - set(Roster.read(self.store.folder).members):
            raise CefiError(f"its federation.json does not list {min(strangers)}")
        named = set(proposal.members)
        if len(named) < len(proposal.members) or {self.name, leader} - named:
            raise CefiError(f"a fit must name {self.name}, its leader, and each member once")
        resolved, position = self.resolved(proposal.method), proposal.members.index(self.name)
        proposal.check_against(resolved, self.shared_set)
        resolved.check_settings()
        device, shared = self.store.devices[0], self.store.shared
        with self._hiding_cause(leader, resolved):
            resolved.check_fit({position: device}, shared)
            me = DeviceParticipant(device, self.processor, shared, resolved.may_use_scores)
            method = self.instance(proposal, position, me)
        guard = method.guard(len(proposal.members), proposal.shared.size)
        kind = PrivateAttempt if is_private(resolved) else Attempt
        attempt = kind(name, leader, proposal, resolved, method, guard, self.cuda_graphs)
        attempt.is_resumed = self._resume(attempt)
        self.attempt = attempt
        return attempt

    def _resume(self, attempt: Attempt) -> bool:
        """Restores the fit that is being joined, if it can. Then it sends no new message.

        Under an epsilon it never does, since its checks decide which fits it still has. It sends
        its stored message again, which costs nothing.
        """
        proposal = attempt.proposal
        if is_private(attempt.resolved) or self.store.shared is None:
            return False
        with suppress(CefiError):
            served = self.store.served(proposal.base)
            founders = served.stored.members
            if proposal.members[: proposal.founders] == founders:
                return take_up(attempt.method, served.layers, attempt.resolved, len(founders))
        return False

    @contextmanager
    def _hiding_cause(self, leader: str, resolved: ResolvedMethod) -> Iterator[None]:
        """Keeps an error's text from a peer under an epsilon, since it may tell of the records."""
        try:
            yield
        except Exception as error:
            if leader == self.name or not is_private(resolved):
                raise
            log.error("%s cannot take part in %s's fit: %s", self.name, leader, error)
            raise CefiError("under an epsilon, it names no cause; see its own log") from error

    def instance(self, proposal: FitProposal, position: int, me: DeviceParticipant) -> Method:
        node = Node(position, me, proposal.seed, Host(self.processor))
        return self.resolved(proposal.method).at(node)

    @property
    def under_way(self) -> Attempt:
        if not self.attempt:
            raise CefiError("the fit has been abandoned")
        return self.attempt

    def step_for_peer(self, message: Message) -> Message:
        """Carries out a request that has crossed, and defends the reply."""
        attempt = self.under_way
        with self._hiding_cause(attempt.leader, attempt.resolved):
            return Defence.of(attempt.method, is_query=False).serving(attempt.step)(message)

    def keep(self) -> None:
        """Stores the fit that has just ended. It is not checked yet."""
        attempt = self.under_way
        if not attempt.is_finished:
            raise CefiError("the fit has not been finished")
        stored = Stored(
            **attempt.proposal.model_dump(include={"method", "members", "seed"}),
            fit=attempt.fit,
            shared_size=attempt.proposal.shared.size,
            leader=attempt.leader,
            time=datetime.now(UTC).replace(microsecond=0),
        )
        if not isinstance(attempt, PrivateAttempt):
            self._store_layers(attempt, stored)
            return
        if not attempt.has_failed:
            with attempt.hiding_failure():
                self._store_layers(attempt, stored)
        if attempt.has_failed:
            self.store.add_failed(stored, attempt.resolved)

    def _store_layers(self, attempt: Attempt, stored: Stored) -> None:
        with SEEDING:
            layers = keep(attempt.method, attempt.resolved)
        # What `adapt` has learnt of the member's queries is not for a leader to undo.
        if live := self.store.current:
            layers = layers.adapted_as(live.method)
        self.store.add(stored, layers)
        if self.store.shared is None:
            self.store.made_up = {stored.fit: attempt.method.node.me.shared}

    def end(self) -> None:
        self.attempt = None


def is_private(resolved: ResolvedMethod) -> bool:
    """Whether a fit is one noisy message from each member, under an epsilon."""
    return bool(resolved.settings.privacy.epsilon and resolved.spec.is_additive)
