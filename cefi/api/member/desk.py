"""What a member does for its peers: it weighs their proposals, takes part in fits, and answers."""

import copy
import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from cefi.api.chosen import Chosen
from cefi.api.device import Device
from cefi.api.layers import About, Layers
from cefi.api.member.fits import Fits, Stored, layers_file
from cefi.api.member.terms import SharedSet, Terms
from cefi.api.participant import DeviceParticipant
from cefi.api.serving import CPU, keep, revive
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.methods.assemble import options_of
from cefi.methods.declarations import TEXT, guard_of
from cefi.network.envelopes import Envelope
from cefi.network.roster import Roster
from cefi.network.status import Greeting
from cefi.network.transport import moved
from cefi.protocol.defence import Defence
from cefi.protocol.guard import Guard, check
from cefi.protocol.messages import Message, to_json
from cefi.protocol.method import Method
from cefi.protocol.node import Host, Node

log = logging.getLogger("cefi")


@dataclass
class Served:
    stored: Stored
    device: Device
    layers: Layers
    method: Method
    guard: Guard


@dataclass
class Attempt:
    """A fit under way."""

    name: str
    coordinator: str
    terms: Terms
    me: DeviceParticipant
    method: Method
    guard: Guard
    step: int = 0
    heard: float = field(default_factory=time.monotonic)

    @property
    def fit(self) -> str:
        """The finished fit's name. It holds the terms too, since some methods have no layers."""
        named = f"{self.method.node.fit} {self.terms.model_dump_json()}"
        return hashlib.sha256(named.encode()).hexdigest()[:32]


class Desk:
    """`also_served` are methods whose stored fits it serves, though it joins no new one."""

    def __init__(
        self,
        folder: Path,
        device: Device,
        shared: Any,
        accepted: Mapping[str, Chosen],
        also_served: Mapping[str, Chosen],
        processor: torch.device,
        patience: float,
    ) -> None:
        self.folder, self.device, self.shared, self.accepted = folder, device, shared, accepted
        self.processor, self.patience = processor, patience
        self.servable = {**also_served, **accepted}
        self.name, self.shared_set = Roster.read(folder).me, SharedSet.of(shared)
        self.attempt: Attempt | None = None
        self.served: dict[str, Served] = {}
        self._held: dict[str, About] = {}
        self._take_up(Fits.read(folder))

    @property
    def live_attempt(self) -> Attempt | None:
        """Not one whose leader has long been silent."""
        attempt = self.attempt
        if not attempt or attempt.coordinator == self.name:
            return attempt
        return attempt if time.monotonic() - attempt.heard < self.patience else None

    def greeting(self) -> bytes:
        own = self.current and self.current.stored
        greeting = Greeting(
            fit=own.fit if own else None,
            method=own.method if own else None,
            accepts=list(self.accepted),
            is_fitting=bool(self.live_attempt),
        )
        return greeting.model_dump_json().encode()

    @property
    def current(self) -> Served | None:
        return self.served.get(self.fits.current.fit) if self.fits.current else None

    def _take_up(self, fits: Fits) -> None:
        """A fit of a method that is no longer accepted is not served."""
        for fit in fits.served.keys() - self._held.keys():
            with suppress(CefiError):  # it is named below, if it is wanted
                layers = Layers.load(layers_file(self.folder, fit))
                self.device.releases.take_up(layers.releases)
                self._held[fit] = layers.about
        wanted = {fit: s for fit, s in fits.served.items() if s.method in self.servable}
        served = {fit: s for fit, s in self.served.items() if wanted.get(fit) == s.stored}
        for fit in wanted.keys() - served.keys():
            try:
                served[fit] = self._revived(wanted[fit])
            except CefiError as error:  # a retrained model must be able to start, and fit anew
                log.warning("%s cannot serve the fit %s: %s", self.name, fit[:12], error)
        self.served, self.fits = served, fits

    def _revived(self, stored: Stored) -> Served:
        device = copy.copy(self.device)
        device.layers = None
        device.load(layers_file(self.folder, stored.fit))
        layers = device.layers
        assert layers
        self.servable[stored.method].check_answering(layers.about)
        me = DeviceParticipant(device, CPU, self.shared)
        with SEEDING:
            node = Node(layers.about.position, me, stored.seed, Host(CPU))
            method = revive(node, layers, self.servable[stored.method])
        return Served(
            stored,
            device,
            layers,
            method,
            guard_of(method, len(stored.members), stored.shared_size),
        )

    def chosen(self, method: str) -> Chosen:
        """An accepted method, under the protections of the current fit, served or not."""
        held = self.fits.current and self._held.get(self.fits.current.fit)
        return self.accepted[method].after([held] if held else [])

    def rewrite(self, served: Served, layers: Layers) -> None:
        layers.save(layers_file(self.folder, served.stored.fit))
        served.layers = layers

    # Queries.

    @torch.no_grad()
    def answer(self, peer: str, envelope: Envelope, message: Message) -> Message:
        if not (served := self.served.get(envelope.fit)):
            has = f"the fit {self.current.stored.fit[:12]}" if self.current else "no fit"
            raise CefiError(
                f"the fits differ: it has {has}, and not {envelope.fit[:12]}. Fit again."
            )
        if peer not in served.stored.members:
            raise CefiError(f"{peer} has no part in the fit {envelope.fit[:12]}")
        served.guard.check_request(served.method.node.position, message, is_query=True)
        return Defence.of(served.method, is_query=True).serving(served.method.node.handle)(message)

    # Fits.

    def take_part(self, peer: str, envelope: Envelope, message: Message) -> Message:
        done = Message(message.operation)
        if envelope.purpose == "propose":
            check(message, {"terms": TEXT}, {})
            try:
                self.propose(peer, envelope.fit, Terms.model_validate(to_json(message["terms"])))
            except ValidationError as error:
                raise CefiError(f"the proposal makes no sense: {error}") from error
            return done
        attempt = self.attempt
        if not attempt or (attempt.name, attempt.coordinator) != (envelope.fit, peer):
            raise CefiError("it knows of no such fit. It may have been restarted; fit again.")
        if envelope.purpose == "fit":
            if envelope.step != attempt.step + 1:
                raise CefiError(f"it has carried out step {attempt.step}, not {envelope.step - 1}")
            attempt.step = envelope.step
            attempt.guard.check_request(attempt.method.node.position, message, is_query=False)
            return self.step_for_peer(moved(message, self.processor))
        {"store": self.store, "switch": self.switch, "abandon": self.abandon}[envelope.purpose]()
        return done

    def propose(self, coordinator: str, name: str, terms: Terms) -> Attempt:
        """Nothing that the terms name is imported or run. They only choose among our own."""
        if self.attempt and (self.attempt.name, self.attempt.coordinator) == (name, coordinator):
            return self.attempt  # a repeated proposal
        # A leader that has been restarted may begin again at once.
        if (other := self.live_attempt) and (
            coordinator == self.name or coordinator != other.coordinator
        ):
            raise CefiError(f"{self.name} is in a fit that {other.coordinator} leads")
        if terms.method not in self.accepted:
            raise CefiError(f"it accepts {sorted(self.accepted)}, and not {terms.method[:80]!r}")
        if strangers := set(terms.members) - set(Roster.read(self.folder).members):
            raise CefiError(f"its federation.json does not list {min(strangers)}")
        if len({*terms.members}) < len(terms.members) or {self.name, coordinator} - {
            *terms.members
        }:
            raise CefiError(f"a fit must name {self.name}, its leader, and each member once")
        chosen, position = self.chosen(terms.method), terms.members.index(self.name)
        terms.check_against(chosen, self.shared_set)
        chosen.check_fit({position: self.device}, self.shared)
        chosen.check_settings()
        me = DeviceParticipant(self.device, self.processor, self.shared, chosen.may_use_scores)
        method = self.instance(terms, position, me)
        guard = guard_of(method, len(terms.members), terms.shared.size)
        self.attempt = Attempt(name, coordinator, terms, me, method, guard)
        return self.attempt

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

    def store(self) -> None:
        attempt = self.under_way
        terms, node = attempt.terms, attempt.method.node
        if not node.fit:
            raise CefiError("the fit has not been finished")
        stored = Stored(
            fit=attempt.fit,
            method=terms.method,
            members=terms.members,
            shared_size=terms.shared.size,
            seed=terms.seed,
        )
        layers = keep(node, attempt.me, self.chosen(terms.method))
        fits = self.fits.with_pending(stored, layers, self.folder)
        self.served = {**self.served, stored.fit: self._revived(stored)}
        self._take_up(fits)
        fits.write(self.folder)

    def switch(self) -> None:
        attempt = self.under_way
        if not self.fits.pending or self.fits.pending.fit != attempt.fit:
            raise CefiError("the fit has not been stored")
        fits = self.fits.switched()
        fits.write(self.folder)
        self._take_up(fits)
        self.attempt = None
        log.info("%s now answers by the fit %s", self.name, attempt.fit[:12])

    def abandon(self) -> None:
        self.attempt = None
