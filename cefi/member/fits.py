"""The index of the fits that a member has stored, and of which has gone live. It needs no torch.

Any process may change it, and those that answer follow.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from cefi.core.errors import CefiError, unknown
from cefi.core.locks import exclusive
from cefi.core.storage import read_json, write_json

FOLDER, INDEX, FORMAT = "fits", "index.json", 2
KEPT = 4  # of the fits that have been live, and of the newest
KEPT_DECISIONS = 100

Action = Literal["promote", "rollback", "pin", "unpin"]


class Stored(BaseModel, frozen=True):
    """What the index holds of one fit.

    Attributes:
        check: the verdict on whether it may go live. None until all its members have stored it.
        revision: counts the changes to its layers, as by `adapt`.
        screening: what the member made of each peer, as `Member.screening` gives it. It is empty
            if no peer was screened, and None until the serving process has looked.
    """

    fit: str
    method: str
    members: tuple[str, ...]
    shared_size: int
    seed: int
    leader: str | None = None
    time: datetime | None = None
    check: str | None = None
    revision: int = 0
    screening: dict[str, dict[str, Any]] | None = None


class Decision(BaseModel, frozen=True):
    """A change that the member's operator has made, with the fits that were live around it."""

    action: Action
    time: datetime
    before: str | None
    after: str | None

    def __str__(self) -> str:
        before, after = (fit[:12] if fit else "no fit" for fit in (self.before, self.after))
        outcome = "stays live" if before == after else f"is live in place of {before}"
        return f"{self.action}: {after} {outcome}"


class Fits(BaseModel, frozen=True):
    """The index. It is never changed in place: each change gives a new one.

    Attributes:
        stored: the oldest first.
        history: those that have gone live, and the live one last.
        in_use: by peer, the fit under which it asks, which this member must go on answering.
        decisions: the operator's latest, the oldest first.
    """

    format: int = FORMAT
    stored: dict[str, Stored] = {}
    history: tuple[str, ...] = ()
    is_pinned: bool = False
    in_use: dict[str, str] = {}
    decisions: tuple[Decision, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FOLDER / INDEX
        try:
            values = read_json(path) if path.exists() else {"format": FORMAT}
            if values["format"] in range(1, FORMAT + 1):
                return cls.model_validate(
                    _from_format_1(values) if values["format"] == 1 else values
                )
        except (CefiError, ValidationError, KeyError, TypeError) as error:
            raise CefiError(f"{path} is damaged. Delete it, and fit again.") from error
        raise CefiError(f"{path} has format {values['format']}; upgrade cefi")

    @classmethod
    def change(cls, folder: Path, how: Callable[[Self], Self]) -> Self:
        """Rewrites a folder's index, and deletes the layers of fits that are no longer kept."""
        try:
            (folder / FOLDER).mkdir(exist_ok=True)
            with exclusive(folder / FOLDER / ".lock"):
                before = cls.read(folder)
                fits = how(before)._pruned()
                write_json(folder / FOLDER / INDEX, fits.model_dump(mode="json"))
                for fit in before.stored.keys() - fits.stored.keys():
                    layers_file(folder, fit).unlink(missing_ok=True)
        except OSError as error:
            raise CefiError(f"cannot change {folder / FOLDER}: {error.strerror}") from error
        return fits

    def _pruned(self) -> Self:
        """Without the fits that are old and unused. Staged ones never push a live one out."""
        history = self.history[-KEPT:]
        kept = {*history, *list(self.stored)[-KEPT:], *self.in_use.values()}
        stored = {fit: one for fit, one in self.stored.items() if fit in kept}
        return self.but(stored=stored, history=history)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def live(self) -> str | None:
        return self.history[-1] if self.history else None

    def with_fit(self, stored: Stored, **changes: Any) -> Self:
        return self.but(stored={**self.stored, stored.fit: stored.model_copy(update=changes)})

    def named(self, start: str | None) -> str:
        """The fit whose name starts so; by default the newest."""
        found = [fit for fit in self.stored if fit.startswith(start or "")]
        if not found or (start and found[1:]):
            raise CefiError(unknown("fit", start or "", [fit[:12] for fit in self.stored]))
        return found[-1]

    def promoted(self, start: str | None) -> Self:
        fit = self.named(start)
        return self.but(history=(*(old for old in self.history if old != fit), fit))

    def decided(self, action: Action, start: str | None = None) -> Self:
        """With an operator's action carried out and noted. `start` names the fit to promote."""
        if action == "promote":
            fits = self.promoted(start)
        elif action == "rollback":
            if len(self.history) < 2:
                raise CefiError("no fit was live before this one")
            fits = self.but(history=self.history[:-1])
        else:
            fits = self.but(is_pinned=action == "pin")
        decision = Decision(
            action=action, time=datetime.now(UTC), before=self.live, after=fits.live
        )
        return fits.but(decisions=(*self.decisions, decision)[-KEPT_DECISIONS:])

    def rows(self) -> list[dict[str, Any]]:
        """Each stored fit's name, state, time, leader, method, members and check."""
        states = dict.fromkeys(self.history, "earlier")
        states[self.live or ""] = "live, pinned" if self.is_pinned else "live"
        return [
            {"fit": fit, "state": states.get(fit, "staged" if one.check else "unfinished")}
            | one.model_dump(mode="json", include={"time", "leader", "method", "members", "check"})
            for fit, one in self.stored.items()
        ]


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    previous, current, pending = (values.get(key) for key in ("previous", "current", "pending"))
    stored = {one["fit"]: {**one, "check": "not checked"} for one in (previous, current) if one}
    history = list(stored)
    return {"stored": stored | ({pending["fit"]: pending} if pending else {}), "history": history}


def layers_file(folder: Path, fit: str) -> Path:
    return folder / FOLDER / f"{fit}.safetensors"
