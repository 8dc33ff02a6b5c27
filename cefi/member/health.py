"""How a member is doing, for its peers and for a readiness check on its own host."""

import os
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from cefi.core.errors import CefiError
from cefi.core.storage import write_text
from cefi.member.fit_server import FitServer
from cefi.member.fits import KEPT, Stored
from cefi.network.certificates import days_left, read_certificate
from cefi.network.link import Link
from cefi.network.roster import AUTHORITY, CERTIFICATE
from cefi.network.sent_log import SentLog
from cefi.network.status import HEARTBEAT, STALE, Heartbeat, Status

LEAST_FREE, LEAST_DAYS = 16 << 20, 14


@dataclass
class Health:
    """Makes a member's status, and keeps a copy in its folder. `queries` counts its calls."""

    fit_server: FitServer
    link: Link
    log: SentLog
    queries: int = 0
    _written: tuple[float, object] = (0, None)
    _trouble: str = ""
    _writing: threading.Lock = field(default_factory=threading.Lock)

    def status(self) -> Status:
        """Gives the whole status, for the member's own operator."""
        store = self.fit_server.store
        current = store.current
        return self._status(
            current.stored if current else None, store.fits.stored.values(), store.problem
        )

    def status_for(self, peer: str) -> Status:
        """Gives what a peer may know.

        Under an epsilon that is nothing of the checks, which are exact tests of the records: not
        which fit is live, which older ones are kept, or whether they can be served.
        """
        if peer == self.fit_server.name or not self.fit_server.is_under_epsilon:
            return self.status()
        newest = list(self.fit_server.store.fits.stored.values())[-KEPT:]
        finished = [stored for stored in newest if stored.check]
        status = self._status(finished[-1] if finished else None, finished, None)
        return status.model_copy(update={"hides_live_fit": True})

    def _status(self, shown: Stored | None, kept: Iterable[Stored], problem: str | None) -> Status:
        folder, board, days = self.fit_server.store.folder, self.link.board, 0
        with suppress(CefiError):
            days = min(days_left(read_certificate(folder / f)) for f in (CERTIFICATE, AUTHORITY))
        problems = [
            problem,
            shutil.disk_usage(folder).free < LEAST_FREE and "its disk is full",
            self.log.trouble or self._trouble,
            days < LEAST_DAYS and f"its certificate expires in {days} days",
            board.is_dismissed and board.trouble,
        ]
        return Status(
            fit=shown.fit if shown else None,
            method=shown.method if shown else None,
            members=list(shown.members) if shown else [],
            finished=[stored.fit for stored in kept if stored.check],
            accepts=list(self.fit_server.accepted),
            is_fitting=bool(self.fit_server.live_attempt),
            queries=self.queries,
            refusals=self.link.refusals,
            certificate_days=days,
            problems=[_printable(problem) for problem in problems if problem],
        )

    def beat(self) -> None:
        """Writes its status to its folder, if that has changed or is growing old."""
        status, now = self.status(), time.time()
        gist = status.fit, status.problems
        with self._writing:
            if gist == self._written[1] and now < self._written[0] + STALE / 4:
                return
            beat = Heartbeat(status=status, pid=os.getpid(), time=now)
            try:
                write_text(self.fit_server.store.folder / HEARTBEAT, beat.model_dump_json())
                self._written, self._trouble = (now, gist), ""
            except CefiError as error:
                self._trouble = str(error)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)[:400]
