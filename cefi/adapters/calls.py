"""Calling a user's head or tail: a torch module, or any function of a batch."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from cefi.adapters.evaluation_mode import evaluating
from cefi.core.errors import CefiError

Model = Callable[[Any], Any]
Outputs = Literal["logits", "probabilities"]


class ModelError(CefiError):
    """A user's own model has failed. The text may show private data, so no peer gets it."""


def copy_of(values: Any) -> Any:
    """Copies a batch, since a model may work in place."""
    if isinstance(values, Tensor):
        return values.detach().clone()
    if isinstance(values, Mapping):
        return {name: copy_of(value) for name, value in values.items()}
    if type(values) is list:
        return [copy_of(value) for value in values]
    is_table = isinstance(values, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(values)
    return values.copy() if is_table else values


def numeric(values: Any) -> Any:
    """Turns an array of objects into floats, unless it holds text."""
    if not (isinstance(values, np.ndarray) and values.dtype == object):
        return values
    if any(isinstance(value, str) for value in values.flat):
        return values
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError):
        return values


def as_tensor(values: Any) -> Tensor:
    """Copies any array of numbers into a dense tensor."""
    if isinstance(values, Tensor):
        return values.detach().to_dense().clone()
    if sparse.issparse(values):
        values = values.toarray()
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        if len({value.shape for value in values}) > 1:
            raise ValueError(f"it is a {type(values).__name__} of tensors of unlike shapes")
        return torch.stack(list(values))
    return torch.from_numpy(numeric(np.array(values, order="C")))


def _call_module(model: Model, module: nn.Module, batch: Any) -> Any:
    """Calls a module, with inputs where its weights are, and in their precision."""
    weights = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    like = next(weights, None)

    def placed(tensor: Tensor) -> Tensor:
        if like is None:
            return tensor
        return tensor.to(like) if tensor.is_floating_point() else tensor.to(like.device, copy=True)

    if isinstance(batch, Mapping):
        named: Callable[..., Any] = model
        return named(**{name: placed(as_tensor(values)) for name, values in batch.items()})
    if (tensor := as_tensor(batch)).is_floating_point():
        return model(placed(tensor))
    try:  # whole numbers may be tokens or pixels, which the module wants as they are
        return model(placed(tensor.clone()))
    except RuntimeError:
        return model(placed(tensor.float()))


def call(model: Model, batch: Any) -> Any:
    """Runs a user's model, in evaluation mode. Neither the batch nor the model changes."""
    try:
        with torch.no_grad(), evaluating(model):
            return _call(model, batch)
    except CefiError:
        raise
    except Exception as error:  # a user's code may raise anything
        shape = f" of the shape {list(batch.shape)}" if hasattr(batch, "shape") else ""
        given, cause = f"{type(batch).__name__}{shape}", f"{type(error).__name__}: {error}"
        raise ModelError(f"the model fails on this {given}, with {cause}") from error


def _call(model: Model, batch: Any) -> Any:
    owner = getattr(model, "__self__", model)
    # A module may take text or pictures as they are, and its other methods anything.
    is_raw = isinstance(batch, list | tuple) and not isinstance(
        batch[0], Tensor | np.ndarray | list | float | int
    )
    if not isinstance(owner, nn.Module) or is_raw:
        return numeric(model(copy_of(batch)))
    if owner is not model:
        try:
            return model(copy_of(batch))
        except (TypeError, RuntimeError, AttributeError):
            pass
    return _call_module(model, owner, batch)


def as_rows(values: Any, samples: int, what: str) -> Tensor:
    """A model's output as `[N, D]` floats on the CPU."""
    try:
        rows = as_tensor(values).cpu().float()
    except (TypeError, ValueError) as error:
        kind = type(values).__name__
        raise CefiError(f"{what} must give an array of numbers, not this {kind}") from error
    if samples > 1 and (not rows.dim() or len(rows) != samples):  # one row may be squeezed
        raise CefiError(f"{what} gave the shape {list(rows.shape)} for {samples} samples")
    return rows.reshape(samples, -1)
