"""What the members of a fit must have in common, which is compared before any work."""

import hashlib
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from cefi.adapters import batches
from cefi.api.resolved import ResolvedMethod
from cefi.core.errors import CefiError
from cefi.methods.catalogue import settings_read
from cefi.network.roster import Name


class SharedSet(BaseModel, frozen=True):
    """Digests of the shared set's rows: as they stand, and sorted."""

    size: int
    in_order: str
    in_any_order: str

    @classmethod
    def of(cls, shared: Any) -> Self:
        rows = [] if shared is None else list(batches.digests(shared))
        ordered, unordered = (hashlib.sha256(b"".join(r)).hexdigest() for r in (rows, sorted(rows)))
        return cls(size=len(rows), in_order=ordered, in_any_order=unordered)


class FitProposal(BaseModel, frozen=True):
    """The terms of a fit, as its leader states them.

    A member only compares `method` and `settings` with its own, and runs its own.

    Attributes:
        members: their order gives their positions.
        base, founders: for a join, the fit that it goes on from, and how many members that has.
    """

    method: str
    settings: dict[str, Any]
    members: Annotated[tuple[Name, ...], Field(min_length=2, max_length=1000)]
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    shared: SharedSet
    base: str = ""
    founders: Annotated[int, Field(ge=0)] = 0

    def check_against(self, own: ResolvedMethod, shared: SharedSet) -> None:
        ours = settings_of(own)
        for key in sorted(ours.keys() | self.settings.keys()):
            if ours.get(key) != self.settings.get(key):
                values = f"{ours.get(key)!r} here, and {self.settings.get(key)!r} in the proposal"
                raise CefiError(f"the setting {key} is {values}")
        if shared.size != self.shared.size:
            sizes = f"{shared.size} samples here, and {self.shared.size} in the proposal"
            raise CefiError(f"the shared sets differ in size: {sizes}")
        if shared.in_any_order != self.shared.in_any_order:
            raise CefiError("the shared sets differ in content")
        if shared.in_order != self.shared.in_order:
            raise CefiError("the shared sets hold the same samples, but differ in order")


def settings_of(resolved: ResolvedMethod) -> dict[str, Any]:
    """The settings that the method reads, by name. The others may differ without harm."""
    groups = {**settings_read(resolved.spec, resolved.settings), "options": resolved.ref.options}
    return {f"{group}.{key}": value for group in groups for key, value in groups[group].items()}
