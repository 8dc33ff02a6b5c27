"""All that a member runs in the background: its link, its answers to peers, and its upkeep."""

import asyncio
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import torch

from cefi.adapters.calls import ModelError
from cefi.api.device import Device
from cefi.api.origin import Origin
from cefi.core.errors import CefiError, unknown
from cefi.core.imports import loaded
from cefi.member.fit_server import FitServer
from cefi.member.health import Health
from cefi.member.leading import Leader
from cefi.member.orders import ORDER, Order
from cefi.member.staging import GoLive, Staging
from cefi.member.store import Served
from cefi.network.asking import Patience
from cefi.network.envelopes import Envelope, opened
from cefi.network.link import Link
from cefi.network.sent_log import SentLog
from cefi.network.status import HEARTBEAT, STATUS
from cefi.network.transport import Remote
from cefi.protocol.connection import connect
from cefi.protocol.messages import Message

log = logging.getLogger("cefi")


class Service:
    """Hands each peer's request to a worker thread, and looks after the folder once a second.

    Attributes:
        timeout: the seconds that a query waits for its peers.
    """

    def __init__(
        self, fit_server: FitServer, go_live: GoLive, timeout: float, serves: bool
    ) -> None:
        self.fit_server, self.store = fit_server, fit_server.store
        self.timeout, self._serves = timeout, serves
        self.closed, self._started, self._pid = threading.Event(), threading.Event(), os.getpid()
        self.log = SentLog(self.store.folder)
        # Threads of their own, so that queries and statuses are answered during a fit.
        jobs = ("query", "fit", "status", "order")
        self._workers = {job: ThreadPoolExecutor(1) for job in jobs}
        self.link = Link(self.store.folder, self._handle if serves else None, is_patient=True)
        self.staging = Staging(self.store, self.link, self.origin, go_live)
        self.health = Health(fit_server, self.link, self.log)
        self._upkeep = threading.Thread(target=self._keep_up, daemon=True)
        self._started.set()
        if serves:
            self._tend()
            self._upkeep.start()

    @property
    def is_serving(self) -> bool:
        """Whether peers reach this process. They never reach a fork of it."""
        return self._serves and self._pid == os.getpid()

    def close(self) -> None:
        with ExitStack() as stack:
            self.closed.set()
            if self.is_serving:
                stack.callback((self.store.folder / HEARTBEAT).unlink, missing_ok=True)
                stack.callback(self._upkeep.join)
                for worker in self._workers.values():
                    stack.callback(worker.shutdown, cancel_futures=True)
            self.link.close()

    def _keep_up(self) -> None:
        while not self.closed.wait(1):
            self._tend()

    def _tend(self) -> None:
        try:
            self.health.beat()
            if not self.fit_server.live_attempt:
                self.staging.catch_up()
                self.staging.note_screening()
        except Exception as error:  # the next round may fare better
            if not self.closed.is_set():
                log.error("%s cannot look after its folder: %s", self.store.name, error)

    def lead(
        self, order: Order, device: Device | None = None
    ) -> tuple[str, Counter[str], set[str]]:
        """Leads a fit. Gives its name, its ledger, and those whom it went on without."""
        method = order.method or next(iter(self.fit_server.accepted))
        if method not in self.fit_server.accepted:
            raise CefiError(unknown("accepted method", method, self.fit_server.accepted))
        if device:
            self.store.take_device(device)
        leader = Leader(self.fit_server, self.staging, self.link, self.log)
        fit, ledger = leader.lead(method, order.members, order.seed)
        self.health.beat()
        return fit, ledger, leader.away

    def origin(self, served: Served, gone: Collection[str] = ()) -> Origin:
        """This member as the origin of one call, with the fit's members but those `gone`."""
        if self._pid != os.getpid():
            torch.set_num_threads(1)  # a fork would wait for its parent's threads for ever
        names, envelope = served.stored.members, Envelope(purpose="query", fit=served.stored.fit)
        remote = Remote(self.link, self.log, envelope, names, served.guard, Patience(self.timeout))
        members = [position for position, name in enumerate(names) if name not in gone]
        peers = connect(served.method, members, remote)
        return Origin(served.device, served.layers, served.method, peers, dict(enumerate(names)))

    async def _handle(self, peer: str, content: bytes) -> bytes:
        work: Callable[[], bytes]
        if content == STATUS:
            job, work = "status", lambda: self.health.status_for(peer).model_dump_json().encode()
        elif content.startswith(ORDER):
            job, work = "order", lambda: self._obey(peer, content)
        else:
            envelope, message = opened(content)
            job = "query" if envelope.purpose == "query" else "fit"
            work = partial(self._reply, peer, envelope, message)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._workers[job], self._guarded, peer, job, work)

    def _guarded(self, peer: str, job: str, work: Callable[[], bytes]) -> bytes:
        self._started.wait()
        try:
            return work()
        except Exception as error:
            is_private = isinstance(error, ModelError) and peer != self.store.name
            if isinstance(error, CefiError) and not is_private:
                log.warning("%s refused %s's %s: %s", self.store.name, peer, job, error)
                raise
            # Its text may show private data, so it stays here.
            log.exception("%s failed at %s's %s", self.store.name, peer, job)
            raise CefiError(f"it met a {type(error).__name__}; see its own log") from error

    def _obey(self, peer: str, content: bytes) -> bytes:
        if peer != self.store.name:
            raise CefiError("it takes orders from nobody else")
        order = Order.model_validate_json(content.removeprefix(ORDER))
        return self.lead(order, device_at(order.device) if order.device else None)[0].encode()

    def _reply(self, peer: str, envelope: Envelope, message: Message) -> bytes:
        if envelope.purpose == "query":
            reply = self.fit_server.answer(peer, envelope, message)
            self.health.queries += 1
        elif envelope.purpose == "switch":
            self.staging.decide(self.fit_server.led_by(peer, envelope).fit)
            self.fit_server.end()
            self.health.beat()
            reply = Message(message.operation)
        else:
            reply = self.fit_server.take_part(peer, envelope, message)
        return self.log.sealed(peer, envelope, reply)


def device_at(path: str) -> Device:
    """Imports the device at `MODULE:NAME` anew, so that a retrained model is seen."""
    if not isinstance(device := loaded(path, is_fresh=True), Device):
        raise CefiError(f"{path} is a {type(device).__name__}, and no cefi.Device")
    return device
