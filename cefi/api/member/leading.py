"""A fit, as the member that started it leads it."""

import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from cefi.api.device import Device
from cefi.api.member.desk import Desk
from cefi.api.member.terms import Terms
from cefi.api.participant import DeviceParticipant
from cefi.core.errors import CefiError
from cefi.core.replay import computing_on
from cefi.methods.declarations import guard_of
from cefi.network.asking import Patience, PeerError
from cefi.network.envelopes import Envelope
from cefi.network.link import Link
from cefi.network.sent_log import SentLog
from cefi.network.transport import Remote
from cefi.protocol.defence import Defence, defended
from cefi.protocol.messages import Message, Tensors, from_json
from cefi.protocol.node import SERVER
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Counted


@dataclass
class Leader:
    desk: Desk
    link: Link
    log: SentLog
    terms: Terms
    name: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def others(self) -> list[str]:
        return [member for member in self.terms.members if member != self.desk.name]

    def lead(self) -> Counter[str]:
        """Gives the ledger."""
        desk, patient = self.desk, Patience(self.desk.patience, renews=True)
        desk.propose(desk.name, self.name, self.terms)
        try:
            self._tell("propose", patient, {"terms": from_json(self.terms.model_dump(mode="json"))})
            ledger = self._run(patient)
            desk.store()
            self._tell("store", patient)
            self._tell("switch", patient)
            desk.switch()
        except BaseException:
            desk.abandon()
            with suppress(CefiError):
                self._tell("abandon", Patience(1))
            raise
        return ledger

    def _run(self, patience: Patience) -> Counter[str]:
        desk, members = self.desk, self.terms.members
        method, guard = desk.under_way.method, desk.under_way.guard
        own, handle_own, local = method.node.position, desk.step, {}
        if method.has_server:  # it runs here too, beside this member's own client
            server = DeviceParticipant(Device.without_model(), desk.processor, desk.shared)
            method, local = desk.instance(self.terms, SERVER, server), {own: desk.step_for_peer}
            guard = guard_of(method, len(members), self.terms.shared.size)
            handle_own = method.node.handle
        envelope = Envelope(purpose="fit", fit=self.name)
        counted = Counted(Remote(self.link, self.log, envelope, members, guard, patience, local))
        transport = defended(counted, {method.node.position: Defence.of(method, is_query=False)})
        peers = Peers(method.node.position, range(len(members)), transport, handle_own)
        with torch.inference_mode(False), torch.enable_grad(), computing_on(desk.processor):
            for stretch in (method.open, method.lead, method.close):
                stretch(peers)
        return counted.ledger

    def _tell(self, purpose: str, patience: Patience, tensors: Tensors | None = None) -> None:
        envelope = Envelope.model_validate({"purpose": purpose, "fit": self.name})
        message = Message(purpose, tensors or {})
        requests = {peer: self.log.sealed(peer, envelope, message) for peer in self.others}
        answers = self.link.ask(requests, patience).items()
        if failures := [f"{peer}: {why}" for peer, why in answers if isinstance(why, PeerError)]:
            what = "cannot start" if purpose == "propose" else f"failed to {purpose}"
            raise CefiError(f"the fit {what}. " + " ".join(f"{f.rstrip('.')}." for f in failures))
