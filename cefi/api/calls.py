"""Calling a user's head or tail: a torch module, or any function of a batch."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from cefi.api.evaluation_mode import evaluating
from cefi.core.errors import CefiError
from cefi.core.rows import digest_of_row

Model = Callable[[Any], Any]


def count(inputs: Any) -> int:
    return int(inputs.shape[0]) if sparse.issparse(inputs) else len(inputs)


def _sliceable(inputs: Any) -> Any:
    # Some sparse formats cannot be sliced, and pandas slices some indices by label.
    return inputs.tocsr() if sparse.issparse(inputs) else getattr(inputs, "iloc", inputs)


def in_batches(inputs: Any, size: int) -> Iterator[Any]:
    rows = _sliceable(inputs)
    return (rows[start : start + size] for start in range(0, count(inputs), size))


def first(inputs: Any, size: int) -> Any:
    return _sliceable(inputs)[:size]


def every(inputs: Any, step: int) -> Any:
    return _sliceable(inputs)[::step]


def digests(inputs: Any) -> Iterator[bytes]:
    """Of each row."""
    for batch in in_batches(inputs, 256):
        if sparse.issparse(batch) or isinstance(batch, Tensor):
            batch = as_tensor(batch).cpu().float().numpy()
        yield from map(digest_of_row, batch.to_numpy() if hasattr(batch, "to_numpy") else batch)


def copy_of(values: Any) -> Any:
    """For a model that may work in place."""
    if isinstance(values, Tensor):
        return values.detach().clone()
    if type(values) is list:
        return [copy_of(value) for value in values]
    is_table = isinstance(values, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(values)
    return values.copy() if is_table else values


def numeric(values: Any) -> Any:
    """numpy makes objects of a frame with boolean or nullable columns. Text stays as it is."""
    if not (isinstance(values, np.ndarray) and values.dtype == object):
        return values
    if any(isinstance(value, str) for value in values.flat):
        return values
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError):
        return values


def as_tensor(values: Any) -> Tensor:
    """Always a copy."""
    if isinstance(values, Tensor):
        return values.detach().to_dense().clone()
    if sparse.issparse(values):
        values = values.toarray()
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        return torch.stack(list(values))
    return torch.from_numpy(numeric(np.array(values, order="C")))


def _call_module(model: Model, module: nn.Module, tensor: Tensor) -> Any:
    """With inputs where the module's weights are, and in their precision."""
    weights = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    like = next(weights, torch.empty(0, device=tensor.device))
    if tensor.is_floating_point():
        return model(tensor.to(like) if like.numel() else tensor)
    try:  # whole numbers may be tokens or pixels, which the module wants as they are
        return model(tensor.to(like.device, copy=True))
    except RuntimeError:
        return model(tensor.to(like))


@torch.no_grad()
def call(model: Model, batch: Any) -> Any:
    """Neither the batch nor the model changes. Modules run in evaluation mode."""
    owner = getattr(model, "__self__", model)
    # A module may take text or pictures as they are, and its other methods anything.
    is_raw = isinstance(batch, list | tuple) and not isinstance(
        batch[0], Tensor | np.ndarray | list | float | int
    )
    with evaluating(model):
        if not isinstance(owner, nn.Module) or is_raw:
            return numeric(model(copy_of(batch)))
        if owner is not model:
            try:
                return model(copy_of(batch))
            except (TypeError, RuntimeError, AttributeError):
                pass
        return _call_module(model, owner, as_tensor(batch))


def as_rows(values: Any, samples: int, what: str) -> Tensor:
    """A model's output as `[N, D]` floats on the CPU."""
    try:
        rows = as_tensor(values).cpu().float()
    except (TypeError, ValueError) as error:
        raise CefiError(f"{what} must give an array of numbers, not {type(values)}") from error
    if not rows.dim() or len(rows) != samples:
        raise CefiError(f"{what} gave the shape {list(rows.shape)} for {samples} samples")
    return rows.reshape(samples, -1)
