"""What a member does for its peers: it weighs their proposals, takes part in fits, and answers."""

import hashlib
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import torch
from pydantic import ValidationError

from cefi.api.chosen import Chosen
from cefi.api.member.fits import Stored
from cefi.api.member.store import FitStore
from cefi.api.member.terms import SharedSet, Terms
from cefi.api.membership import take_up
from cefi.api.participant import DeviceParticipant
from cefi.api.serving import keep
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.methods.assemble import options_of
from cefi.methods.auto.method import SHARE
from cefi.methods.declarations import TEXT, guard_of
from cefi.network.envelopes import Envelope
from cefi.network.roster import Roster
from cefi.network.transport import moved
from cefi.protocol.defence import Defence
from cefi.protocol.guard import Guard, check
from cefi.protocol.messages import Message, to_json
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS, Host, Node


@dataclass
class Attempt:
    """A fit under way. It `is_resumed` if the member goes on from the fit that the terms name."""

    name: str
    leader: str
    terms: Terms
    me: DeviceParticipant
    method: Method
    guard: Guard
    is_resumed: bool
    step: int = 0
    heard: float = field(default_factory=time.monotonic)

    @property
    def fit(self) -> str:
        """The finished fit's name. Members that were told different things get different ones."""
        named = f"{self.name} {self.method.node.fit} {self.terms.model_dump_json()}"
        return hashlib.sha256(named.encode()).hexdigest()[:32]


@dataclass
class Desk:
    """`leaders` are the peers whose fits it joins; with None, any."""

    store: FitStore
    accepted: Mapping[str, Chosen]
    leaders: Collection[str] | None
    processor: torch.device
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

    def chosen(self, method: str) -> Chosen:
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
            check(message, {"terms": TEXT}, {})
            try:
                terms = Terms.model_validate(to_json(message["terms"]))
            except ValidationError as error:
                raise CefiError(f"the proposal makes no sense: {error}") from error
            is_resumed = self.propose(peer, envelope.fit, terms).is_resumed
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

    def propose(self, leader: str, name: str, terms: Terms) -> Attempt:
        """Nothing that the terms name is imported or run. They only choose among our own."""
        if self.leaders is not None and leader not in {*self.leaders, self.name}:
            raise CefiError(f"it lets only {sorted({*self.leaders, self.name})} lead a fit")
        if self.attempt and (self.attempt.name, self.attempt.leader) == (name, leader):
            return self.attempt  # a repeated proposal
        # A leader that has been restarted may begin again at once.
        if (other := self.live_attempt) and (leader == self.name or leader != other.leader):
            raise CefiError(f"{self.name} is in a fit that {other.leader} leads")
        if terms.method not in self.accepted:
            raise CefiError(f"it accepts {sorted(self.accepted)}, and not {terms.method[:80]!r}")
        if strangers := set(terms.members) - set(Roster.read(self.store.folder).members):
            raise CefiError(f"its federation.json does not list {min(strangers)}")
        if len({*terms.members}) < len(terms.members) or {self.name, leader} - {*terms.members}:
            raise CefiError(f"a fit must name {self.name}, its leader, and each member once")
        chosen, position = self.chosen(terms.method), terms.members.index(self.name)
        device, shared = self.store.devices[0], self.store.shared
        terms.check_against(chosen, self.shared_set)
        chosen.check_fit({position: device}, shared)
        chosen.check_settings()
        me = DeviceParticipant(device, self.processor, shared, chosen.may_use_scores)
        method = self.instance(terms, position, me)
        guard = guard_of(method, len(terms.members), terms.shared.size)
        is_resumed = self._resume(terms, method, chosen)
        self.attempt = Attempt(name, leader, terms, me, method, guard, is_resumed)
        return self.attempt

    def _resume(self, terms: Terms, method: Method, chosen: Chosen) -> bool:
        with suppress(CefiError):
            if terms.base in self.store.fits.stored and self.store.shared is not None:
                served = self.store.served(terms.base)
                founders = served.stored.members
                self.store.devices[0].check_model(served.layers)
                is_first = terms.members[: terms.founders] == founders
                return is_first and take_up(method, served.layers, chosen, len(founders))
        return False

    def instance(self, terms: Terms, position: int, me: DeviceParticipant) -> Method:
        chosen = self.chosen(terms.method)
        node = Node(position, me, terms.seed, Host(self.processor))
        return chosen.kind(node, chosen.settings, options_of(chosen.kind, chosen.choice.options))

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
            with SEEDING, torch.enable_grad(), computing_on(self.processor):
                return attempt.method.node.handle(message)
        finally:
            attempt.heard = time.monotonic()

    def keep(self) -> None:
        attempt = self.under_way
        terms, node, live = attempt.terms, attempt.method.node, self.store.current
        if not node.fit:
            raise CefiError("the fit has not been finished")
        with SEEDING:
            layers = keep(node, attempt.me, self.chosen(terms.method))
        # What `adapt` has learnt of the member's queries is not for a leader to undo.
        if live and SHARE in live.method.node.tensors and SHARE in layers.states[TENSORS]:
            layers.states[TENSORS][SHARE] = live.method.node.tensors[SHARE]
        stored = Stored(
            **terms.model_dump(include={"method", "members", "seed"}),
            fit=attempt.fit,
            shared_size=terms.shared.size,
            leader=attempt.leader,
            time=datetime.now(UTC).replace(microsecond=0),
        )
        self.store.add(stored, layers)

    def end(self) -> None:
        self.attempt = None
