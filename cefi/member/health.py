"""How a member is doing, for its peers and for a readiness check on its own host."""

import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from cefi.core.errors import CefiError
from cefi.core.storage import write_text
from cefi.member.fit_server import FitServer
from cefi.network.certificates import days_left, read_certificate
from cefi.network.link import Link
from cefi.network.roster import AUTHORITY, CERTIFICATE
from cefi.network.sent_log import SentLog
from cefi.network.status import HEARTBEAT, STALE, Heartbeat, Status

LEAST_FREE, LEAST_DAYS = 16 << 20, 14


@dataclass
class Health:
    fit_server: FitServer
    link: Link
    log: SentLog
    queries: int = 0
    _written: tuple[float, object] = (0, None)
    _trouble: str = ""
    _writing: threading.Lock = field(default_factory=threading.Lock)

    def status(self) -> Status:
        store, board, days = self.fit_server.store, self.link.board, 0
        current, is_full = store.current, shutil.disk_usage(store.folder).free < LEAST_FREE
        with suppress(CefiError):
            days = min(
                days_left(read_certificate(store.folder / f)) for f in (CERTIFICATE, AUTHORITY)
            )
        problems = [
            store.problem,
            is_full and "its disk is full",
            self.log.trouble or self._trouble,
            days < LEAST_DAYS and f"its certificate expires in {days} days",
            board.is_dismissed and board.trouble,
        ]
        return Status(
            fit=current and current.stored.fit,
            method=current and current.stored.method,
            members=list(current.stored.members) if current else [],
            finished=[fit for fit, stored in store.fits.stored.items() if stored.check],
            accepts=list(self.fit_server.accepted),
            is_fitting=bool(self.fit_server.live_attempt),
            queries=self.queries,
            refusals=self.link.refusals,
            certificate_days=days,
            problems=[_printable(problem) for problem in problems if problem],
        )

    def beat(self) -> None:
        """Writes its status where that has changed, or is growing old."""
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
