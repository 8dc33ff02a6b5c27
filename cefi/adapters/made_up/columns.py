"""A table's columns as numbers or opaque codes, which may cross, and back in the user's types."""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from cefi.adapters import frames
from cefi.core.storage import Array

Column: TypeAlias = "pd.Series[Any]"
Kind = Literal["numbers", "times", "words"]

MOST_COLUMNS = 2000
NUMBERS = {"boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"}
TIMES = {"datetime64", "datetime", "date", "period", "timedelta64", "timedelta"}
SECOND, EPOCH = pd.Timedelta(seconds=1), pd.Timestamp(0, tz="UTC")


def table_of(inputs: Any) -> pd.DataFrame | None:
    """A frame whose columns are named by text. None unless `inputs` are a dense, narrow table."""
    inputs = frames.as_pandas(inputs)
    if not isinstance(inputs, pd.DataFrame):
        if sparse.issparse(inputs) or not _has_two_axes(inputs):
            return None
        array = inputs.detach().cpu().numpy() if isinstance(inputs, Tensor) else np.asarray(inputs)
        inputs = pd.DataFrame(array).infer_objects()
    if inputs.shape[1] > MOST_COLUMNS:
        return None
    table: pd.DataFrame = inputs.set_axis(list(map(str, inputs.columns)), axis=1)
    return table.reset_index(drop=True)


def _has_two_axes(inputs: Any) -> bool:
    if isinstance(inputs, list):
        return all(np.ndim(row) == 1 for row in inputs) and len(set(map(len, inputs))) == 1
    return bool(getattr(inputs, "ndim", 0) == 2)


def held_as(table: pd.DataFrame, like: Any) -> Any:
    """Undoes `table_of`."""
    if frames.columns_of(like):
        return table.set_axis(frames.as_pandas(like).columns, axis=1)
    return torch.tensor(table.to_numpy()) if isinstance(like, Tensor) else table.to_numpy()


def kind_of(values: Column) -> Kind:
    """Categories, intervals and UUIDs count as words."""
    held = pd.api.types.infer_dtype(values)
    return "numbers" if held in NUMBERS else "times" if held in TIMES else "words"


def code_of(name: str, word: Any) -> str:
    """Only one who holds the word, or guesses it, can tell what this stands for."""
    return hashlib.sha256(f"{name}\0{word}".encode()).hexdigest()[:16]


def coded(values: Column) -> Column:
    """Words as their codes, and all else as floats. What is missing or infinite is NaN."""
    kind = kind_of(values)
    if kind == "words":
        codes = {word: code_of(str(values.name), word) for word in values.dropna().unique()}
        return values.astype(object).map(codes).astype(object)
    numbers = _seconds(values) if kind == "times" else values.to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), name=values.name)


def _seconds(times: Column) -> Array:
    held = pd.api.types.infer_dtype(times)
    if held == "period":
        times = pd.Series(pd.PeriodIndex(times).to_timestamp())
    is_span = held.startswith("timedelta")
    spans = pd.to_timedelta(times) if is_span else pd.to_datetime(times, utc=True) - EPOCH
    return (spans / SECOND).to_numpy(float)


def typed(values: Column, own: Column) -> Column:
    """Undoes `coded`, into the type of the column `own`. A code that it lacks stays a code."""
    kind = kind_of(own)
    if kind == "times":
        return _times(values, own)
    if kind == "words":
        return _words(values, own)
    if own.dtype == object:  # such as decimals
        number = type(own.dropna().iloc[0]) if own.notna().any() else float
        return values.map(number).astype(object)
    if own.dtype.kind in "biu":
        fitted = values.round().astype(getattr(own.dtype, "numpy_dtype", own.dtype))
        if (fitted != values).any():
            return values  # another site's do not fit its type
    return values.astype(own.dtype)


def _times(seconds: Column, own: Column) -> Column:
    held, spans = pd.api.types.infer_dtype(own), pd.to_timedelta(seconds.round(), unit="s")
    if held.startswith("timedelta"):
        return spans.astype(own.dtype)
    first, times = own.dropna().iloc[0], spans + EPOCH
    times = times.dt.tz_convert(getattr(first, "tzinfo", None))
    if held == "period":
        return times.dt.to_period(first.freq).astype(own.dtype)
    return (times.dt.date if held == "date" else times).astype(own.dtype)


def _words(codes: Column, own: Column) -> Column:
    if not isinstance(own.dtype, pd.CategoricalDtype):
        words = decoded(codes, own.dropna().unique())
        return words.astype(own.dtype) if pd.api.types.is_string_dtype(own.dtype) else words
    words = decoded(codes, own.cat.categories)
    foreign = sorted(words[~words.isin(list(own.cat.categories))].unique())
    levels = [*own.cat.categories, *foreign] if foreign else own.cat.categories
    return words.astype(pd.CategoricalDtype(levels, own.cat.ordered))


def decoded(codes: Column, vocabulary: Iterable[Any]) -> Column:
    words = {code_of(str(codes.name), word): word for word in vocabulary}
    return pd.Series([words.get(code, code) for code in codes], dtype=object, name=codes.name)


def blank(own: Column, rows: int) -> Column:
    """A constant of the type of `own`, in place of values that stay at home."""
    if kind_of(own) == "words":
        is_category = isinstance(own.dtype, pd.CategoricalDtype)
        kind = own.dtype if pd.api.types.is_string_dtype(own.dtype) else object
        return pd.Series([""] * rows, dtype="category" if is_category else kind)
    known = coded(own).dropna()
    rough = float(f"{known.quantile(0.5, 'lower'):.1e}") if len(known) else 0.0
    return typed(pd.Series(np.full(rows, rough)), own)
