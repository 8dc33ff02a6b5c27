"""A fit, as the member that started it leads it."""

import logging
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import torch

from cefi.api.device import Device
from cefi.api.member.desk import Desk
from cefi.api.member.staging import Staging
from cefi.api.member.terms import Terms, settings_of
from cefi.api.participant import DeviceParticipant
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.core.validation import LocatedError, validate
from cefi.methods.auto.method import Auto
from cefi.methods.declarations import guard_of
from cefi.network.asking import Away, Patience, PeerError
from cefi.network.envelopes import Envelope, opened
from cefi.network.link import Link
from cefi.network.sent_log import SentLog
from cefi.network.status import Status, statuses
from cefi.network.transport import Remote
from cefi.protocol.defence import Defence, defended
from cefi.protocol.messages import Message, Tensors, from_json
from cefi.protocol.node import SERVER
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Counted

T = TypeVar("T")
log = logging.getLogger("cefi")


class TooFew(CefiError):
    """A fit has failed only because others, or the hub, are away."""


@dataclass
class Leader:
    desk: Desk
    staging: Staging
    link: Link
    log: SentLog
    name: str = field(default="", init=False)
    away: set[str] = field(default_factory=set)

    def lead(self, method: str, named: Sequence[str] | None, seed: int) -> tuple[str, Counter[str]]:
        """Gives the fit's name and its ledger. Members that are `named` must all take part."""
        patient = Patience(self.desk.patience, renews=True)
        members = self.link.board.roster.members if named is None else named
        terms = self._terms(method, members, seed)
        while True:
            try:
                return self._attempt(self._as_join(terms, patient), patient)
            except CefiError as error:
                if isinstance(error.__cause__, Away):
                    self.away.add(error.__cause__.peer)
                if not self.away & {*terms.members}:
                    raise
                rest = [name for name in terms.members if name not in self.away]
                if named is not None or len(rest) < 2 or not self.link.board.client.is_connected:
                    raise TooFew(str(error)) from error
                log.warning("the fit goes on without %s: %s", ", ".join(sorted(self.away)), error)
                terms = self._terms(method, rest, seed)

    def _terms(self, method: str, members: Sequence[str], seed: int) -> Terms:
        values = {"method": method, "settings": settings_of(self.desk.chosen(method)), "seed": seed}
        try:
            return validate(Terms, {**values, "members": members, "shared": self.desk.shared_set})
        except LocatedError as error:
            raise CefiError(f"{error.place[0]}: {error}") from error

    def _as_join(self, terms: Terms, patience: Patience) -> Terms:
        """If all the members of some live fit are there, and others too, it may go on from that."""
        if not issubclass(self.desk.chosen(terms.method).kind, Auto):
            return terms
        others = [name for name in terms.members if name != self.desk.name]
        found = statuses(self.link, others, patience)
        self._check("cannot start", found)
        live = [(s.fit, s.members) for s in found.values() if isinstance(s, Status)]
        own = self.desk.store.current
        live += [(own.stored.fit, list(own.stored.members))] if own else []
        base, founders = max(live, key=lambda pair: len(pair[1]), default=(None, []))
        if not base or not {*founders} < {*terms.members}:
            return terms
        members = tuple(dict.fromkeys([*founders, *terms.members]))
        return terms.model_copy(
            update={"base": base, "founders": len(founders), "members": members}
        )

    def _attempt(self, terms: Terms, patient: Patience) -> tuple[str, Counter[str]]:
        desk, self.name = self.desk, secrets.token_hex(8)
        attempt = desk.propose(desk.name, self.name, terms)
        others = [member for member in terms.members if member != desk.name]
        try:
            proposal = {"terms": from_json(terms.model_dump(mode="json"))}
            replies = self._check("cannot start", self._tell(others, "propose", patient, proposal))
            resumed = {name for name, reply in replies.items() if opened(reply)[1].round}
            resumed |= {desk.name} if attempt.is_resumed else set()
            if isinstance(attempt.method, Auto) and resumed >= {*terms.members[: terms.founders]}:
                attempt.method.founders = list(range(terms.founders))
            ledger = self._run(terms, patient)
            desk.keep()
            self._check("failed to be stored", self._tell(others, "store", patient))
        except BaseException:
            desk.end()
            with suppress(CefiError):
                self._tell(others, "abandon", Patience(1))
            raise
        try:  # whoever misses this word learns from its peers that the fit is finished
            self._tell(others, "switch", patient)
            self.staging.decide(attempt.fit)
        finally:
            desk.end()
        return attempt.fit, ledger

    def _run(self, terms: Terms, patience: Patience) -> Counter[str]:
        desk, members = self.desk, terms.members
        method, guard = desk.under_way.method, desk.under_way.guard
        own, handle_own, local = method.node.position, desk.step, {}
        if method.has_server:  # it runs here too, beside this member's own client
            server = DeviceParticipant(Device.without_model(), desk.processor, desk.store.shared)
            method, local = desk.instance(terms, SERVER, server), {own: desk.step_for_peer}
            guard = guard_of(method, len(members), terms.shared.size)
            handle_own = method.node.handle
        envelope = Envelope(purpose="fit", fit=self.name)
        counted = Counted(Remote(self.link, self.log, envelope, members, guard, patience, local))
        transport = defended(counted, {method.node.position: Defence.of(method, is_query=False)})
        peers = Peers(method.node.position, range(len(members)), transport, handle_own)
        with torch.inference_mode(False), torch.enable_grad(), computing_on(desk.processor):
            for stretch in (method.open, method.lead, method.close):
                stretch(peers)
        return counted.ledger

    def _tell(
        self, peers: list[str], purpose: str, patience: Patience, tensors: Tensors | None = None
    ) -> dict[str, bytes | PeerError]:
        envelope = Envelope.model_validate({"purpose": purpose, "fit": self.name})
        message = Message(purpose, tensors or {})
        return self.link.ask({p: self.log.sealed(p, envelope, message) for p in peers}, patience)

    def _check(self, what: str, answers: Mapping[str, T | PeerError]) -> dict[str, T]:
        failures = {peer: why for peer, why in answers.items() if isinstance(why, PeerError)}
        self.away |= {peer for peer, why in failures.items() if isinstance(why, Away)}
        if failures:
            causes = (f"{peer}: {str(why).rstrip('.')}." for peer, why in failures.items())
            raise CefiError(f"the fit {what}. {' '.join(causes)}")
        return {peer: found for peer, found in answers.items() if not isinstance(found, PeerError)}
