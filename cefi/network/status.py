"""Who is there, with which fit, and what is wrong."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from cefi.core.errors import CefiError
from cefi.network.asking import Patience, PeerError
from cefi.network.keys import MESSAGE_KEY
from cefi.network.link import Link

STATUS = b"status"  # the request for one
HEARTBEAT, STALE = "heartbeat.json", 20  # seconds
# No control character, since it is printed.
Plain = Annotated[str, Field(pattern=r"^\PC*$", max_length=400)]


class Status(BaseModel):
    """What a member tells any other that asks.

    Attributes:
        fit, method, members: of its live fit; or of its newest, if it `hides_live_fit`.
        hides_live_fit: it is under an epsilon, and its records decide which fit is live.
        finished: the fits that it knows all their members to have stored.
        queries: the calls that it has answered since it started, for itself and for its peers.
    """

    fit: Plain | None = None
    method: Plain | None = None
    members: list[Plain] = []
    hides_live_fit: bool = False
    finished: list[Plain] = []
    accepts: list[Plain] = []
    is_fitting: bool = False
    queries: int = 0
    refusals: int = 0
    certificate_days: int | None = None
    problems: list[Plain] = []

    def __str__(self) -> str:
        if self.certificate_days is None:
            return "here. It shows no more until this member has run once."
        parts = [f"here: fit {self.fit[:12]} ({self.method})" if self.fit else "here: no fit"]
        if self.hides_live_fit:
            parts.append("that is its newest, and under an epsilon it keeps the live one to itself")
        parts.append(f"accepts {', '.join(self.accepts)}")
        if self.is_fitting:
            parts.append("fitting now")
        parts += [
            f"{self.queries:,} queries, {self.refusals:,} refusals",
            f"its certificate expires in {self.certificate_days:,} days",
        ]
        return "; ".join(parts)


class Heartbeat(BaseModel):
    """What a serving process leaves in its folder, for a check that needs no hub."""

    status: Status
    pid: int
    time: float


def statuses(link: Link, names: Sequence[str], patience: Patience) -> dict[str, Status | PeerError]:
    found: dict[str, Status | PeerError] = {}
    for name, answer in link.ask(dict.fromkeys(names, STATUS), patience).items():
        try:
            found[name] = (
                answer if isinstance(answer, PeerError) else Status.model_validate_json(answer)
            )
        except ValidationError:
            found[name] = PeerError("its status makes no sense")
    return found


@dataclass(frozen=True)
class Survey:
    """Each member's status, or why there is none."""

    members: dict[str, Status | PeerError]

    @classmethod
    def of(cls, folder: Path, seconds: float = 3) -> "Survey":
        """Asks every member. It makes no key, since the folder may still be on the hub's host."""
        has_keys = (folder / MESSAGE_KEY).exists()
        link = Link(folder, has_keys=has_keys)
        try:
            names = link.board.roster.members
            if has_keys:
                return cls(statuses(link, names, Patience(seconds)))
            hellos = link.ask(dict.fromkeys(names), Patience(seconds)).items()
            return cls({k: v if isinstance(v, PeerError) else Status() for k, v in hellos})
        finally:
            link.close()

    def problems(self) -> Iterator[str]:
        fits: dict[str, list[str]] = {}
        for name, found in self.members.items():
            if isinstance(found, PeerError):
                yield f"{name} is away: {found}"
            else:
                yield from (f"{name}: {problem}" for problem in found.problems)
                fits.setdefault(found.fit[:12] if found.fit else "none", []).append(name)
        if len(fits) > 1:
            held = (f"{fit} at {', '.join(names)}" for fit, names in fits.items())
            yield f"the members' fits differ: {'; '.join(held)}"

    def as_json(self) -> dict[str, Any]:
        members = {
            name: {"is_here": False, "cause": str(found)}
            if isinstance(found, PeerError)
            else {"is_here": True, **found.model_dump()}
            for name, found in self.members.items()
        }
        return {"members": members, "problems": list(self.problems())}

    def __str__(self) -> str:
        width = max(map(len, self.members))
        return "\n".join(
            f"{name:<{width}}  {'away: ' if isinstance(found, PeerError) else ''}{found}"
            for name, found in self.members.items()
        )


def local_status(folder: Path) -> Status:
    """The status of the process that serves from `folder` on this host, read without the hub."""
    try:
        beat = Heartbeat.model_validate_json((folder / HEARTBEAT).read_bytes())
        os.kill(beat.pid, 0)
    except (OSError, ValidationError) as error:
        raise CefiError(f"no process is serving from {folder}") from error
    if time.time() - beat.time > STALE:
        raise CefiError(f"it has written nothing for {STALE} s. It hangs, or its disk is full.")
    return beat.status
