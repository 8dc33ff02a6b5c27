"""A device's cooperative layers, and their file: safetensors, with JSON in its header."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from cefi.api.calls import Model
from cefi.core.errors import CefiError
from cefi.core.recipes import Recipe
from cefi.core.storage import writing
from cefi.methods.layer_files import layer_of
from cefi.models.training import State

FORMAT = 1
Label = bool | int | str


class About(BaseModel):
    """Attributes:
    fit: a digest of every device's layers, which all the devices of one fit have in common.
    position: the device's place in the federation that was fitted.
    width: of the device's features.
    """

    fit: str
    position: int
    name: str | None
    own_classes: list[str]
    classes: list[Label]
    width: int
    recipe: Recipe


@dataclass
class Layers:
    """`states` holds `output` and `known`, and may hold `consensus` and `head`."""

    about: About
    states: dict[str, State]

    @cached_property
    def output(self) -> nn.Module:
        return layer_of(self.states["output"])

    @cached_property
    def consensus(self) -> nn.Module:
        return layer_of(self.states["consensus"])

    @property
    def tuned_head(self) -> bool:
        return "head" in self.states

    def tuned(self, head: Model) -> nn.Module:
        """A copy of the device's head with the tuned weights."""
        if not isinstance(head, nn.Module):
            raise CefiError("these layers hold a tuned head, so the head must be a torch module")
        module = copy.deepcopy(head)
        try:
            module.load_state_dict(self.states["head"])
        except RuntimeError as error:
            raise CefiError(f"these layers are for another head: {error}") from error
        return module

    def save(self, path: Path) -> None:
        about = {"format": FORMAT, "digest": digest(self.states), **self.about.model_dump()}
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
            if about["format"] != FORMAT:
                raise ValueError(f"its format is {about['format']}, not {FORMAT}; upgrade cefi")
            if about["digest"] != digest(states):
                raise ValueError("it is damaged")
            return cls(About.model_validate(about), dict(states))
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise CefiError(f"cannot read cooperative layers from {path}: {error}") from error


def _flat(states: Mapping[str, Mapping[str, Tensor]]) -> State:
    return {
        f"{group}/{name}": value.detach().cpu().contiguous().clone()
        for group, state in states.items()
        for name, value in state.items()
    }


def digest(*all_states: Mapping[str, Mapping[str, Tensor]]) -> str:
    found = hashlib.sha256()
    for states in all_states:
        for name, value in sorted(_flat(states).items()):
            found.update(name.encode() + value.double().numpy().tobytes())
    return found.hexdigest()[:32]
