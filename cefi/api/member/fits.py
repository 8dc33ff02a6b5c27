"""The fits that a member has stored in its folder, and which of them it asks by.

A fit is stored by all before any switches to it, and the one before stays in service. So wherever a
fit breaks off, each member's peers can still answer by the fit that this member has.
"""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from cefi.api.layers import Layers
from cefi.core.errors import CefiError
from cefi.core.storage import write_json

FOLDER, INDEX = "fits", "index.json"


class Stored(BaseModel, frozen=True):
    fit: str
    method: str
    members: tuple[str, ...]
    shared_size: int
    seed: int


class Fits(BaseModel, frozen=True):
    """`pending` is stored, and waits for the word to switch."""

    format: int = 1
    current: Stored | None = None
    previous: Stored | None = None
    pending: Stored | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FOLDER / INDEX
        try:
            fits = cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            raise CefiError(f"{path} is damaged. Delete it, and fit again: {error}") from error
        if fits.format != 1:
            raise CefiError(f"{path} has format {fits.format}; upgrade cefi")
        return fits

    def write(self, folder: Path) -> None:
        write_json(folder / FOLDER / INDEX, self.model_dump())

    @property
    def served(self) -> dict[str, Stored]:
        return {one.fit: one for one in (self.previous, self.pending, self.current) if one}

    def with_pending(self, stored: Stored, layers: Layers, folder: Path) -> Self:
        layers.save(layers_file(folder, stored.fit))
        return self.model_copy(update={"pending": stored})

    def switched(self) -> "Fits":
        is_new = self.current != self.pending
        return Fits(current=self.pending, previous=self.current if is_new else self.previous)


def layers_file(folder: Path, fit: str) -> Path:
    return folder / FOLDER / f"{fit}.safetensors"
