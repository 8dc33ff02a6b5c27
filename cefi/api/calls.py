"""Calling a user's head or tail: a torch module, or any function of a batch."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from cefi.core.errors import CefiError

Model = Callable[[Any], Any]


def count(inputs: Any) -> int:
    return int(inputs.shape[0]) if sparse.issparse(inputs) else len(inputs)


def in_batches(inputs: Any, size: int) -> Iterator[Any]:
    rows = getattr(inputs, "iloc", inputs)  # pandas slices some indices by label
    return (rows[start : start + size] for start in range(0, count(inputs), size))


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    if sparse.issparse(values):
        values = values.toarray()
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        return torch.stack(list(values))
    return torch.from_numpy(np.array(values, order="C"))


def for_module(module: nn.Module, values: Any) -> Tensor:
    """`values` where the module's weights are, and in their precision."""
    tensor = as_tensor(values)
    weights = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    if (like := next(weights, None)) is None:
        return tensor
    return tensor.to(like) if tensor.is_floating_point() else tensor.to(like.device)


@torch.no_grad()
def call(model: Model, batch: Any) -> Any:
    """A module runs in evaluation mode, and is left in the mode that it was in."""
    if not isinstance(model, nn.Module):
        return model(batch)
    modes = [(part, part.training) for part in model.modules()]
    # A module may take text or pictures as they are.
    is_raw = isinstance(batch, list | tuple) and not isinstance(
        batch[0], Tensor | np.ndarray | list | float | int
    )
    try:
        return model.eval()(batch if is_raw else for_module(model, batch))
    finally:
        for part, mode in modes:
            part.training = mode


def as_rows(values: Any, samples: int, what: str) -> Tensor:
    """A model's output as `[N, D]` floats on the CPU."""
    try:
        rows = as_tensor(values).cpu().float()
    except (TypeError, ValueError) as error:
        raise CefiError(f"{what} must give an array of numbers, not {type(values)}") from error
    if not rows.dim() or len(rows) != samples:
        raise CefiError(f"{what} gave the shape {list(rows.shape)} for {samples} samples")
    return rows.reshape(samples, -1)
