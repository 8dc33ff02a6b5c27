"""A device's cooperative layers, and their file: safetensors, with JSON in its header."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.recipes import Choice, Recipe, choose
from cefi.core.settings import Settings
from cefi.core.storage import writing
from cefi.methods.rules import FACTS
from cefi.models.optimiser import State
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import Label

FORMAT = 2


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


def _from_format_1(about: dict[str, Any]) -> dict[str, Any]:
    method = choose(Recipe.model_validate(about["recipe"]))
    return {**about, "method": method, "feature_shape": [about["width"]]}


@dataclass(eq=False)
class Layers:
    """`states` holds each of the method's layers by name, and its other tensors as `known`."""

    about: About
    states: dict[str, State]

    def without(self, position: int) -> "Layers":
        """Less what the device has been told by the one at `position`."""
        told = {f"{kind}/{position}" for kind in FACTS}
        kept = {k: v for k, v in self.states.get(TENSORS, {}).items() if k not in told}
        return Layers(self.about, {**self.states, TENSORS: kept})

    def save(self, path: Path) -> None:
        about = {
            "format": FORMAT,
            "digest": digest(self.states),
            **self.about.model_dump(mode="json"),
        }
        content = safetensors.torch.save(_flat(self.states), {"cefi": json.dumps(about)})
        with writing(path) as file:
            file.write(content)

    @classmethod
    def load(cls, path: Path) -> Self:
        states: dict[str, State] = defaultdict(dict)
        try:
            with safe_open(path, "pt") as file:
                about = json.loads((file.metadata() or {})["cefi"])
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    group, _, name = key.partition("/")
                    states[group][name] = file.get_tensor(key).clone()
            if about["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"its format is {about['format']}, not {FORMAT}; upgrade cefi")
            if about["digest"] != digest(states):
                raise ValueError("it is damaged")
            about = _from_format_1(about) if about["format"] == 1 else about
            return cls(About.model_validate(about), dict(states))
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise CefiError(f"cannot read cooperative layers from {path}: {error}") from error


def _flat(states: Mapping[str, Mapping[str, Tensor]]) -> State:
    return {
        f"{group}/{name}": value.detach().cpu().contiguous().clone()
        for group, state in states.items()
        for name, value in state.items()
    }


def digest(states: Mapping[str, Mapping[str, Tensor]]) -> str:
    found = hashlib.sha256()
    for name, value in sorted(_flat(states).items()):
        found.update(name.encode() + value.double().numpy().tobytes())
    return found.hexdigest()[:32]
