"""A device's cooperative layers, and their file."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from cefi.api.layout import PLAIN, Layout
from cefi.api.releases import SECRET, Releases
from cefi.api.tensor_files import read_tensors, write_tensors
from cefi.core.errors import CefiError
from cefi.core.recipes import Choice, Recipe, choose
from cefi.core.rows import digest_of_row
from cefi.core.settings import Settings
from cefi.methods.rules import FACTS
from cefi.models.optimiser import State
from cefi.protocol.messages import Tensors, as_kind
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import Label

RELEASES = "~releases"


class About(BaseModel):
    """Attributes:
    fit: a digest of every device's layers, which all the devices of one fit have in common.
    position: the device's place in the federation that was fitted.
    feature_shape: of what the device's head gives for one sample.
    columns: of the shared set, if that was a data frame.
    doubts: the device's warnings about the fit.
    leans: whether the shared set was so poor that its answers lean on its own model.
    """

    fit: str
    position: int
    name: str | None
    own_classes: list[str]
    classes: list[Label]
    feature_shape: tuple[int, ...]
    method: Choice
    settings: Settings = Settings()
    columns: list[str] | None = None
    doubts: list[str] = []
    leans: bool = False
    layout: Layout = PLAIN


def _from_format_1(about: dict[str, Any]) -> dict[str, Any]:
    method = choose(Recipe.model_validate(about["recipe"]))
    return {**about, "method": method, "feature_shape": [about["width"]]}


def _releases_of_format_2(about: About, known: Tensors) -> Tensors:
    """Such a file has no record of them, but its fit's epsilon has been spent.

    The device's message names that release, since a join or a leave renames the fit.
    """
    releases = Releases()
    if about.settings.privacy.epsilon:
        key = digest_of_row(known.get("told/class_counts", about.fit)).hex()
        releases.note(key, about.settings.privacy, {})
    return {name: value for name, value in releases.tensors().items() if name != SECRET}


@dataclass(eq=False)
class Layers:
    """Attributes:
    states: each of the method's layers by name, and its other tensors as `known`.
    releases: in a file, what the device had sent under an epsilon when it was saved.
    """

    about: About
    states: dict[str, State]
    releases: Tensors = field(default_factory=dict)

    def without(self, position: int) -> "Layers":
        """Less what the device has been told by the one at `position`."""
        told = {f"{kind}/{position}" for kind in FACTS}
        kept = {k: v for k, v in self.states.get(TENSORS, {}).items() if k not in told}
        return Layers(self.about, {**self.states, TENSORS: kept})

    def save(self, path: Path) -> None:
        tensors: State = {}
        for group, state in {**self.states, RELEASES: self.releases}.items():
            tensors |= as_kind(group, state)
        write_tensors(path, self.about.model_dump(mode="json"), tensors)

    @classmethod
    def load(cls, path: Path) -> Self:
        header, tensors = read_tensors(path, "cooperative layers")
        states: dict[str, State] = defaultdict(dict)
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            states[group][name] = value
        try:
            about = About.model_validate(_from_format_1(header) if "recipe" in header else header)
        except (ValueError, KeyError, TypeError) as error:
            raise CefiError(f"cannot read cooperative layers from {path}: {error}") from error
        releases: Tensors = states.pop(RELEASES, {})
        if header["format"] == 2:
            releases = _releases_of_format_2(about, states[TENSORS])
        return cls(about, dict(states), releases)
