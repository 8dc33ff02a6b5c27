"""What becomes of a fit that all its members have stored: it goes live here, or stays staged."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from cefi.answering.prediction import Prediction
from cefi.api.origin import Origin
from cefi.core.errors import CefiError
from cefi.member.checking import Verdict
from cefi.member.fits import Fits
from cefi.member.store import FitStore, Served
from cefi.member.trial import Trial
from cefi.network.asking import Patience
from cefi.network.link import Link
from cefi.network.status import Status, statuses

GoLive = Literal["checked", "always", "never"]
log = logging.getLogger("cefi")


class Staging:
    """Checks each finished fit once, and notes the verdict in the index.

    Args:
        origin: gives this member as the origin of a query, under a fit.
    """

    def __init__(
        self, store: FitStore, link: Link, origin: Callable[[Served], Origin], go_live: GoLive
    ) -> None:
        self.store, self.link, self.origin, self.go_live = store, link, origin, go_live
        self._deciding = threading.Lock()

    def decide(self, fit: str) -> None:
        """Checks a fit, and puts it live if the verdict, `go_live` and any pin allow that."""
        with self._deciding:
            stored = self.store.fits.stored.get(fit)
            if not stored:
                raise CefiError("the fit has not been stored")
            if stored.check:
                return
            new, screening = None, None
            try:
                new = self.store.served(fit)
                screening = self._screening(new)
                verdict = self._verdict(new)
            except Exception as error:  # no peer may learn of it, since it may tell of the records
                verdict = Verdict(False, f"it could not be tried: {error}")
            is_wanted = self.go_live == "always" or (self.go_live == "checked" and verdict.passes)
            in_use = self._in_use()

            def noted(fits: Fits) -> Fits:
                fits = fits.with_fit(stored, check=str(verdict), screening=screening)
                fits = fits.but(in_use=in_use)
                return fits.promoted(fit) if new and is_wanted and not fits.is_pinned else fits

            is_live = self.store.change(noted).live == fit
        log.log(
            logging.INFO if is_live else logging.WARNING,
            "%s %s the fit %s by %s, which %s led among %s. Its check %s",
            self.store.name,
            "now answers by" if is_live else "has only staged",
            *(fit[:12], stored.method, stored.leader, ", ".join(stored.members), verdict),
        )

    def _verdict(self, new: Served) -> Verdict:
        store, live = self.store, self.store.current
        leavers = set(live.stored.members) - set(self.link.board.roster.members) if live else set()
        made_up = store.made_up.get(new.stored.fit)
        evidence = Trial(new, live, store.shared, made_up, leavers, self._ask).evidence()
        return replace(evidence, lost_peers=self._lost_peers(new, live) if live else ()).verdict()

    def _lost_peers(self, new: Served, live: Served) -> set[str]:
        """Those that have gone wrong since the live fit, which still has what they knew."""
        trusted = {peer for peer, row in self._screening(live).items() if not row["dropped"]}
        return trusted & {peer for peer, row in self._screening(new).items() if row["dropped"]}

    def _ask(self, fit: Served, inputs: Any) -> Prediction:
        return self.origin(fit).predict(inputs, warn=False)

    def _screening(self, fit: Served) -> dict[str, Any]:
        with suppress(CefiError):  # its method screens nobody, or it has nothing to judge by
            rows = self.origin(fit).screening()
            return dict(json.loads(rows.to_json(orient="index")))
        return {}

    def note_screening(self) -> None:
        """Puts the live fit's screening in the index, if it was stored without."""
        live = self.store.current
        if live and self.store.fits.stored[live.stored.fit].screening is None:
            fit, screening = live.stored.fit, self._screening(live)
            self.store.change(lambda fits: fits.with_fit(fits.stored[fit], screening=screening))

    def _peers(self) -> dict[str, Status]:
        names = [name for name in self.link.board.roster.members if name != self.store.name]
        found = statuses(self.link, names, Patience(2))
        return {name: status for name, status in found.items() if isinstance(status, Status)}

    def _in_use(self) -> dict[str, str]:
        """By peer, the fit that it answers by. One that is away is taken to keep its fit."""
        fits, listed = self.store.fits, self.link.board.roster.members
        known = {name: fit for name, fit in fits.in_use.items() if name in listed}
        return known | {name: status.fit for name, status in self._peers().items() if status.fit}

    def catch_up(self) -> None:
        """Checks the newest fit, if only its peers have had the word that it is finished."""
        newest = next(reversed(self.store.fits.stored.values()), None)
        if newest and not newest.check:
            peers = self._peers()
            if any(newest.fit in peers[name].finished for name in newest.members if name in peers):
                self.decide(newest.fit)
