"""What a member does for its peers: it weighs their proposals, takes part in fits, and answers."""

import hashlib
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import torch
from pydantic import ValidationError

from cefi.api.joining import take_up
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import keep
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.member.fits import Stored
from cefi.member.proposal import FitProposal, SharedSet
from cefi.member.store import FitStore
from cefi.network.envelopes import Envelope
from cefi.network.roster import Roster
from cefi.network.transport import moved
from cefi.protocol.defence import Defence
from cefi.protocol.guard import TEXT, Guard, check
from cefi.protocol.messages import Message, to_json
from cefi.protocol.method import Method
from cefi.protocol.node import Host, Node


@dataclass
class Attempt:
    """A fit under way. It `is_resumed` if the member goes on from the proposal's `base`."""

    name: str
    leader: str
    proposal: FitProposal
    me: DeviceParticipant
    method: Method
    guard: Guard
    is_resumed: bool
    step: int = 0
    heard: float = field(default_factory=time.monotonic)

    @property
    def fit(self) -> str:
        """The finished fit's name. Members that were told different things get different ones."""
        named = f"{self.name} {self.method.node.fit} {self.proposal.model_dump_json()}"
        return hashlib.sha256(named.encode()).hexdigest()[:32]


@dataclass
class FitServer:
    """`leaders` are the peers whose fits it joins; with None, any."""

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
        """Not one whose leader has long been silent."""
        attempt = self.attempt
        if not attempt or attempt.leader == self.name:
            return attempt
        return attempt if time.monotonic() - attempt.heard < self.patience else None

    def resolved(self, method: str) -> ResolvedMethod:
        """An accepted method, under the protections of the live fit."""
        return self.accepted[method].after(self.store.protections)

    @torch.no_grad()
    def answer(self, peer: str, envelope: Envelope, message: Message) -> Message:
        served = self.store.served(envelope.fit)
        if peer not in served.stored.members:
            raise CefiError(f"{peer} has no part in the fit {envelope.fit[:12]}")
        served.guard.check_request(served.method.node.position, message, is_query=True)
        return Defence.of(served.method, is_query=True).serving(served.method.node.handle)(message)

    def take_part(self, peer: str, envelope: Envelope, message: Message) -> Message:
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
            if envelope.step != attempt.step + 1:
                raise CefiError(f"it has carried out step {attempt.step}, not {envelope.step - 1}")
            attempt.step = envelope.step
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
        """Nothing that a proposal names is imported or run. It only chooses among our own."""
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
        device, shared = self.store.devices[0], self.store.shared
        proposal.check_against(resolved, self.shared_set)
        resolved.check_fit({position: device}, shared)
        resolved.check_settings()
        me = DeviceParticipant(device, self.processor, shared, resolved.may_use_scores)
        method = self.instance(proposal, position, me)
        guard = method.guard(len(proposal.members), proposal.shared.size)
        is_resumed = self._resume(proposal, method, resolved)
        self.attempt = Attempt(name, leader, proposal, me, method, guard, is_resumed)
        return self.attempt

    def _resume(self, proposal: FitProposal, method: Method, resolved: ResolvedMethod) -> bool:
        with suppress(CefiError):
            if proposal.base in self.store.fits.stored and self.store.shared is not None:
                served = self.store.served(proposal.base)
                founders = served.stored.members
                is_first = proposal.members[: proposal.founders] == founders
                return is_first and take_up(method, served.layers, resolved, len(founders))
        return False

    def instance(self, proposal: FitProposal, position: int, me: DeviceParticipant) -> Method:
        node = Node(position, me, proposal.seed, Host(self.processor))
        return self.resolved(proposal.method).at(node)

    @property
    def under_way(self) -> Attempt:
        if not self.attempt:
            raise CefiError("the fit has been abandoned")
        return self.attempt

    def step_for_peer(self, message: Message) -> Message:
        return Defence.of(self.under_way.method, is_query=False).serving(self.step)(message)

    def step(self, message: Message) -> Message:
        attempt = self.under_way
        attempt.heard = float("inf")  # a step may take long
        try:
            with SEEDING, torch.enable_grad(), computing_on(self.processor, self.cuda_graphs):
                return attempt.method.node.handle(message)
        finally:
            attempt.heard = time.monotonic()

    def keep(self) -> None:
        attempt = self.under_way
        proposal, node, live = attempt.proposal, attempt.method.node, self.store.current
        if not node.fit:
            raise CefiError("the fit has not been finished")
        with SEEDING:
            layers = keep(attempt.method, self.resolved(proposal.method))
        # What `adapt` has learnt of the member's queries is not for a leader to undo.
        layers = layers.adapted_as(live.method) if live else layers
        stored = Stored(
            **proposal.model_dump(include={"method", "members", "seed"}),
            fit=attempt.fit,
            shared_size=proposal.shared.size,
            leader=attempt.leader,
            time=datetime.now(UTC).replace(microsecond=0),
        )
        self.store.add(stored, layers)

    def end(self) -> None:
        self.attempt = None
