"""Notices that a model was trained again after it had been wrapped."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from torch import nn

from cefi.adapters import batches, calls
from cefi.adapters.estimators import Transforms
from cefi.adapters.model import AdaptedModel

ROWS = 8
TOLERANCE = 0.01  # relative; a cast to half precision stays within it


class Snapshot:
    """What a model's parts have learnt. Those of a bare function are seen through its answers.

    Args:
        inputs: some samples that the model can answer, if any are at hand.
    """

    def __init__(self, model: AdaptedModel, inputs: Any) -> None:
        self._samples = None
        if inputs is not None and not _owners(model.tail):
            self._samples = batches.first(inputs, ROWS)
        self._state = dict(self._state_of(model))
        if self._samples is not None and self.differs_from(model):  # it answers at random
            self._samples, self._state = None, {}

    def differs_from(self, model: AdaptedModel) -> bool:
        now = dict(self._state_of(model))
        return not all(_is_same(then, now.get(name)) for name, then in self._state.items())

    def _state_of(self, model: AdaptedModel) -> Iterator[tuple[str, Any]]:
        for place, owner in enumerate([*_owners(model.head), *_owners(model.tail)]):
            for name, value in _learnt(owner):
                yield f"{place}/{name}", value
        if self._samples is not None:
            with suppress(ValueError, TypeError):  # the fit says what is wrong
                yield "scores", calls.as_tensor(model.run(self._samples)[1]).float().cpu().numpy()


def _owners(part: Any) -> list[Any]:
    """Finds the torch module or the estimators behind a head or a tail."""
    if isinstance(part, Transforms):
        return part.steps
    owner = getattr(part, "__self__", part)
    return [owner] if isinstance(owner, nn.Module) or hasattr(owner, "classes_") else []


def _learnt(owner: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(owner, nn.Module):
        for name, weights in owner.named_parameters():
            if not nn.parameter.is_lazy(weights):
                some = weights.detach().flatten()[:: max(1, weights.numel() // 64)]
                yield name, some.float().cpu().numpy().copy()
        return
    for name, value in getattr(owner, "__dict__", {}).items():
        if name.endswith("_") or name == "_Booster":  # the second is LightGBM's and XGBoost's
            is_small = isinstance(value, np.ndarray) and value.size < 10**6
            yield name, value.copy() if is_small else value


def _is_same(then: Any, now: Any) -> bool:
    if then is now or (isinstance(then, np.ndarray) and then.dtype.kind in "OV"):
        return True
    if not isinstance(then, np.ndarray):
        return isinstance(then, int | float | str) and then == now
    if np.shape(now) != then.shape:
        return False
    if then.dtype.kind != "f":
        return np.array_equal(then, now)
    return np.allclose(then, now, TOLERANCE, 1e-6, equal_nan=True)
