"""Who is there, and with which fit."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from cefi.network.asking import Patience, PeerError
from cefi.network.link import Link
from cefi.network.roster import Roster

# No control character, since it is printed.
Plain = Annotated[str, Field(pattern=r"^\PC{0,200}$")]


class Greeting(BaseModel):
    """What a member tells any other that asks."""

    fit: Plain | None
    method: Plain | None
    accepts: list[Plain]
    is_fitting: bool


def greetings(link: Link, members: list[str], seconds: float) -> dict[str, Greeting | str]:
    """Each member's, or why there is none."""
    found: dict[str, Greeting | str] = {}
    for name, answer in link.ask(dict.fromkeys(members), Patience(seconds)).items():
        if isinstance(answer, PeerError):
            found[name] = str(answer)
            continue
        try:
            found[name] = Greeting.model_validate_json(answer)
        except ValidationError:
            found[name] = "its greeting makes no sense"
    return found


def status(folder: Path, seconds: float = 3) -> str:
    roster = Roster.read(folder)
    link = Link(folder, roster)
    try:
        found = greetings(link, list(roster.members), seconds)
    finally:
        link.close()
    width = max(map(len, found))
    return "\n".join(f"{name:<{width}}  {_line(state)}" for name, state in found.items())


def _line(state: Greeting | str) -> str:
    if isinstance(state, str):
        return f"away: {state}"
    fit = f"fit {state.fit[:12]} ({state.method})" if state.fit else "no fit"
    fitting = "; fitting now" if state.is_fitting else ""
    return f"here: {fit}; accepts {', '.join(state.accepts) or 'nothing'}{fitting}"
