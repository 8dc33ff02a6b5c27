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
from cefi.api.participant import DeviceParticipant
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.core.validation import checked
from cefi.member.fit_server import FitServer, is_private
from cefi.member.proposal import FitProposal, settings_of
from cefi.member.staging import Staging
from cefi.network.asking import Away, Patience, PeerError
from cefi.network.envelopes import Envelope, opened
from cefi.network.link import Link
from cefi.network.sent_log import SentLog
from cefi.network.status import Status, statuses
from cefi.network.transport import Remote
from cefi.protocol.abilities import Withdrawing
from cefi.protocol.connection import connect
from cefi.protocol.messages import Message, Tensors, from_json
from cefi.protocol.node import SERVER

T = TypeVar("T")
log = logging.getLogger("cefi")


class TooFew(CefiError):
    """A fit has failed only because others, or the hub, are away."""


@dataclass
class Leader:
    """Leads one fit. `away` are the members that it has gone on without."""

    fit_server: FitServer
    staging: Staging
    link: Link
    log: SentLog
    name: str = field(default="", init=False)
    away: set[str] = field(default_factory=set)

    def lead(self, method: str, named: Sequence[str] | None, seed: int) -> tuple[str, Counter[str]]:
        """Leads the fit, and gives its name and its ledger. All that are `named` must take part."""
        patient = Patience(self.fit_server.patience, renews=True)
        members = self.link.board.roster.members if named is None else named
        proposal = self._proposal(method, members, seed)
        while True:
            try:
                return self._attempt(self._as_join(proposal, patient), patient)
            except CefiError as error:
                if isinstance(error.__cause__, Away):
                    self.away.add(error.__cause__.peer)
                if not self.away & {*proposal.members}:
                    raise
                rest = [name for name in proposal.members if name not in self.away]
                if named is not None or len(rest) < 2 or not self.link.board.client.is_connected:
                    raise TooFew(str(error)) from error
                log.warning("the fit goes on without %s: %s", ", ".join(sorted(self.away)), error)
                proposal = self._proposal(method, rest, seed)

    def _proposal(self, method: str, members: Sequence[str], seed: int) -> FitProposal:
        values = {
            "method": method,
            "settings": settings_of(self.fit_server.resolved(method)),
            "seed": seed,
        }
        return checked(
            FitProposal, values | {"members": members, "shared": self.fit_server.shared_set}
        )

    def _as_join(self, proposal: FitProposal, patience: Patience) -> FitProposal:
        """Makes the proposal a join, if it has all the members of some live fit, and others too."""
        resolved = self.fit_server.resolved(proposal.method)
        # Under an epsilon, a proposal must not show which fit is live here.
        if not resolved.spec.newcomer_can_lead or is_private(resolved):
            return proposal
        others = [name for name in proposal.members if name != self.fit_server.name]
        found = statuses(self.link, others, patience)
        self._check("cannot start", found)
        live = [(s.fit, s.members) for s in found.values() if isinstance(s, Status)]
        own = self.fit_server.store.current
        live += [(own.stored.fit, list(own.stored.members))] if own else []
        base, founders = max(live, key=lambda pair: len(pair[1]), default=(None, []))
        if not base or not {*founders} < {*proposal.members}:
            return proposal
        members = tuple(dict.fromkeys([*founders, *proposal.members]))
        return proposal.model_copy(
            update={"base": base, "founders": len(founders), "members": members}
        )

    def _attempt(self, proposal: FitProposal, patient: Patience) -> tuple[str, Counter[str]]:
        fit_server, self.name = self.fit_server, secrets.token_hex(8)
        attempt = fit_server.propose(fit_server.name, self.name, proposal)
        others = [member for member in proposal.members if member != fit_server.name]
        try:
            tensors = {"proposal": from_json(proposal.model_dump(mode="json"))}
            replies = self._check("cannot start", self._tell(others, "propose", patient, tensors))
            resumed = {name for name, reply in replies.items() if opened(reply)[1].round}
            resumed |= {fit_server.name} if attempt.is_resumed else set()
            if proposal.founders and resumed >= {*proposal.members[: proposal.founders]}:
                assert isinstance(attempt.method, Withdrawing)
                attempt.method.founders = list(range(proposal.founders))
            ledger = self._run(proposal, patient)
            fit_server.keep()
            self._check("failed to be stored", self._tell(others, "store", patient))
        except BaseException:
            fit_server.end()
            with suppress(CefiError):
                self._tell(others, "abandon", Patience(1))
            raise
        try:  # whoever misses this word learns from its peers that the fit is finished
            self._tell(others, "switch", patient)
            self.staging.decide(attempt.fit)
        finally:
            fit_server.end()
        return attempt.fit, ledger

    def _run(self, proposal: FitProposal, patience: Patience) -> Counter[str]:
        fit_server, members = self.fit_server, proposal.members
        method, guard = fit_server.under_way.method, fit_server.under_way.guard
        own, handle_own, local = method.node.position, fit_server.under_way.step, {}
        if method.spec.has_server:  # it runs here too, beside this member's own client
            server = DeviceParticipant(
                Device.of_server(), fit_server.processor, fit_server.store.shared
            )
            method, local = (
                fit_server.instance(proposal, SERVER, server),
                {own: fit_server.step_for_peer},
            )
            guard = method.guard(len(members), proposal.shared.size)
            handle_own = method.node.handle
        envelope = Envelope(purpose="fit", fit=self.name)
        remote = Remote(self.link, self.log, envelope, members, guard, patience, local)
        peers = connect(method, range(len(members)), remote, handle_own=handle_own)
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            computing_on(fit_server.processor, fit_server.cuda_graphs),
        ):
            method.coordinate(peers)
        return peers.ledger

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
