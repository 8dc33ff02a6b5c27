"""What becomes of a fit that all its members have stored: it goes live here, or stays staged."""

import logging
import threading
from typing import Any, Literal

from cefi.adapters import batches
from cefi.core.errors import CefiError
from cefi.member.checking import Ask, Verdict, check
from cefi.member.fits import Fits
from cefi.member.store import FitStore
from cefi.network.asking import Patience
from cefi.network.link import Link
from cefi.network.status import Status, statuses

GoLive = Literal["checked", "always", "never"]
log = logging.getLogger("cefi")


class Staging:
    def __init__(self, store: FitStore, link: Link, ask: Ask, go_live: GoLive) -> None:
        self.store, self.link, self.ask, self.go_live = store, link, ask, go_live
        self._deciding = threading.Lock()

    def decide(self, fit: str) -> None:
        with self._deciding:
            stored = self.store.fits.stored.get(fit)
            if not stored:
                raise CefiError("the fit has not been stored")
            if stored.check:
                return
            verdict, in_use = self._verdict(fit), self._in_use()
            is_wanted = self.go_live == "always" or (self.go_live == "checked" and verdict.passes)
            text = f"{'passed' if verdict.passes else 'failed'}: {verdict.text}"

            def noted(fits: Fits) -> Fits:
                fits = fits.with_fit(stored, check=text).but(in_use=in_use)
                return fits.promoted(fit) if is_wanted and not fits.is_pinned else fits

            self.store.change(noted)
        is_live = self.store.fits.live == fit
        log.log(
            logging.INFO if is_live else logging.WARNING,
            "%s %s the fit %s by %s, which %s led among %s. Its check %s",
            self.store.name,
            "now answers by" if is_live else "has only staged",
            *(fit[:12], stored.method, stored.leader, ", ".join(stored.members), text),
        )

    def _verdict(self, fit: str) -> Verdict:
        store = self.store
        try:
            new = store.served(fit)
            example: Any = new.device.data[0] if new.device.data else store.shared
            if example is None:
                return Verdict(True, "not checked, since the device has no data")
            solo = store.alone(batches.first(example, 256))
            return check(new, store.current, solo, store.shared, self.ask)
        except CefiError as error:
            return Verdict(False, f"it could not be tried: {error}")

    def _peers(self) -> dict[str, Status]:
        names = [name for name in self.link.board.roster.members if name != self.store.name]
        found = statuses(self.link, names, Patience(2))
        return {name: status for name, status in found.items() if isinstance(status, Status)}

    def _in_use(self) -> dict[str, str]:
        """A peer that is away is taken to keep its fit."""
        fits, listed = self.store.fits, self.link.board.roster.members
        known = {name: fit for name, fit in fits.in_use.items() if name in listed}
        return known | {name: status.fit for name, status in self._peers().items() if status.fit}

    def catch_up(self) -> None:
        """If the word that its newest fit is finished never came, a peer may have had it."""
        newest = next(reversed(self.store.fits.stored.values()), None)
        if newest and not newest.check:
            peers = self._peers()
            if any(newest.fit in peers[name].finished for name in newest.members if name in peers):
                self.decide(newest.fit)
