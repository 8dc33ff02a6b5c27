"""Models' states on disk, and when a long training writes them."""

import time
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from cefi.core.storage import read_arrays, write_arrays

INTERVAL = 30.0  # seconds; on a GPU, writing a checkpoint takes longer than an epoch

States = Mapping[str, Mapping[str, Tensor]]


def flattened(states: States) -> dict[str, Tensor]:
    return {f"{group}/{k}": v for group, state in states.items() for k, v in state.items()}


def grouped(tensors: Mapping[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    states: dict[str, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        group, _, name = key.partition("/")
        states.setdefault(group, {})[name] = value
    return states


def save_states(path: Path, states: States) -> None:
    write_arrays(path, {k: v.detach().cpu().numpy() for k, v in flattened(states).items()})


def load_states(path: Path) -> dict[str, dict[str, Tensor]]:
    return grouped({key: torch.from_numpy(value) for key, value in read_arrays(path).items()})


class Checkpoint:
    """A file that is written again once `INTERVAL` has passed."""

    def __init__(self, path: Path) -> None:
        self.path, self._written = path, time.monotonic()

    def read(self) -> dict[str, dict[str, Tensor]]:
        return load_states(self.path) if self.path.exists() else {}

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._written >= INTERVAL

    def write(self, states: States) -> None:
        save_states(self.path, states)
        self._written = time.monotonic()
