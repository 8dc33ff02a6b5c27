"""A shared set for tables that have none: each site draws rows around the means of its classes.

It sends no more of them than it has records, so they show its moments no better than a new sample
would. A class or a value that few records have plays no part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import JsonValue, TypeAdapter
from scipy import sparse, special
from torch import Tensor

from cefi.adapters import calls, frames
from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS
from cefi.methods.common.noise import normal_from
from cefi.protocol.messages import Tensors, from_json, to_json

MOST_COLUMNS = 2000
MOST_LEVELS, COVERED = 12, 0.8  # of a column of numbers that is taken for codes
_COLUMNS = TypeAdapter(dict[str, list[JsonValue] | None])  # a column of words has their list


def table_of(inputs: Any) -> pd.DataFrame:
    inputs = frames.as_pandas(inputs)
    if not isinstance(inputs, pd.DataFrame) and not sparse.issparse(inputs):
        array = inputs.cpu().numpy() if isinstance(inputs, Tensor) else np.asarray(inputs)
        inputs = pd.DataFrame(array).infer_objects() if array.ndim == 2 else None
    if not isinstance(inputs, pd.DataFrame) or inputs.shape[1] > MOST_COLUMNS:
        raise CefiError(
            "without a shared set, the data must be a frame or a dense table of at most "
            f"{MOST_COLUMNS:,} columns. Give unlabelled samples that every device may read."
        )
    if dates := list(inputs.select_dtypes(["datetime", "datetimetz", "timedelta"])):
        raise CefiError(f"no rows can be made up for the dates in {dates}; give a shared set")
    return inputs


def make_up(inputs: Any, labels: Sequence[str], most: int, key: bytes) -> Tensors:
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_told = sizes[classes] >= FEWEST_RECORDS
    table, classes = table_of(inputs)[is_told], classes[is_told]
    if not len(table):
        return {}
    columns = [_Column(values) for _, values in table.items()]
    standard = np.column_stack([column.standard for column in columns])
    count, width = min(len(table), most), len(columns)
    centres = pd.DataFrame(standard).groupby(classes).transform("mean").to_numpy()
    within = (standard - centres).T @ (standard - centres) / len(table)
    # Without this, the rows would lie in the plane of the records.
    blur = width / (width + 4 * len(table))
    covariance = (1 - blur) * within + np.diag(blur * within.diagonal() + 1e-9)
    draws = normal_from(key, torch.Size([count, width])).numpy() @ np.linalg.cholesky(covariance).T
    draws += centres[classes.argsort(kind="stable")][np.arange(count) * len(table) // count]
    rows = np.column_stack([column.of(draws[:, k]) for k, column in enumerate(columns)])
    words = {str(name): column.words for name, column in zip(table, columns, strict=True)}
    return {"made_up": torch.from_numpy(rows), "columns": from_json(words)}


class _Column:
    """Attributes:
    standard: its values with a mean of 0 and a variance of 1, and 0 for those left out.
    words: the values for which its made-up numbers stand, unless it holds numbers.
    """

    def __init__(self, values: "pd.Series[Any]") -> None:
        is_numeric = pd.api.types.is_numeric_dtype(values)
        counts = values.value_counts()
        common = counts[counts >= FEWEST_RECORDS].sort_index(key=None if is_numeric else _as_text)
        self.words = None if is_numeric else common.index.tolist()
        self.levels: Array | None = None
        if not is_numeric or (
            len(counts) <= MOST_LEVELS and common.sum() >= COVERED * counts.sum()
        ):
            self.levels = np.array(common.index if is_numeric else range(len(common)), float)
            self.shares = np.cumsum(common.to_numpy()) / max(1, common.sum())
            places = common.index.get_indexer(pd.Index(values))
            numbers = np.where(places < 0, np.nan, places)
        else:
            numbers = values.to_numpy(float, na_value=np.nan)
        known = np.sort(numbers[np.isfinite(numbers)])
        self.is_told = len(known) >= FEWEST_RECORDS
        if not self.is_told:
            self.standard = np.zeros(len(values))
            return
        ends = FEWEST_RECORDS // 2
        numbers = numbers.clip(known[ends], known[-1 - ends])  # an extreme value is one record's
        self.mean, self.deviation = np.nanmean(numbers), np.nanstd(numbers)
        self.is_whole, self.least = not (known % 1).any(), 0 if known[0] >= 0 else None
        self.standard = np.nan_to_num((numbers - self.mean) / (self.deviation or 1))

    def of(self, draws: Array) -> Array:
        if not self.is_told:
            return np.full(len(draws), np.nan)
        if self.levels is not None:
            levels: Array = self.levels[self.shares[:-1].searchsorted(special.ndtr(draws))]
            return levels
        values: Array = (self.mean + self.deviation * draws).clip(self.least, np.inf)
        return values.round() if self.is_whole else values


def _as_text(index: "pd.Index[Any]") -> "pd.Index[str]":
    return index.astype(str)


def shared_set(parts: Sequence[Tensors], like: Any, columns: Sequence[str] | None) -> Any:
    """All the sites' rows, held as `like`, the device's own inputs, are.

    A device without those gets a frame if it has `columns`, and else an array.
    """
    tables = [_decoded(part) for part in parts]
    if sum(map(len, tables)) < 2:
        raise CefiError(
            f"without a shared set, some device needs data of at least {FEWEST_RECORDS} rows"
        )
    own = None if like is None else table_of(like)
    names = list(tables[0]) if own is None else [str(name) for name in own]
    for table in tables:
        if differing := set(names) ^ set(table):
            raise CefiError(
                "without a shared set, the devices' data must have the same columns, and only "
                f"some have {sorted(map(str, differing))[:10]}"
            )
    table = pd.concat([table[names] for table in tables], ignore_index=True).apply(_filled)
    # Some of a fit's steps read only the first rows, or every so many.
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    if own is None:
        return table if columns else calls.numeric(table.to_numpy())
    table = table.set_axis(own.columns, axis=1)
    for name, values in own.items():
        table[name] = _typed(table[name], values)
    if isinstance(like, Tensor):
        return torch.tensor(table.to_numpy())
    return table if frames.columns_of(like) else table.to_numpy()


def with_known_words(shared: Any, like: Any) -> Any:
    """The device's commonest word stands in for those that only other sites have."""
    table, own = table_of(shared).copy(), table_of(like)
    for name, values in own.select_dtypes(exclude=["number", "bool"]).items():
        words = table[name].astype(object)
        table[name] = words.where(words.isin(values), values.mode()[0]).astype(values.dtype)
    return table if frames.columns_of(like) else table.to_numpy()


def _decoded(part: Tensors) -> pd.DataFrame:
    try:
        columns, rows = _COLUMNS.validate_python(to_json(part["columns"])), part["made_up"].cpu()
        table = pd.DataFrame(rows.numpy(), columns=list(columns))
    except ValueError as error:
        raise CefiError(f"a participant's made-up rows make no table: {error}") from error
    for name, words in columns.items():
        if words is not None:
            table[name] = table[name].map(dict(enumerate(words))).astype(object)
    return table


def _filled(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Where a site has told nothing of a column, the commonest of the others' values stands in."""
    return values.fillna(next(iter(values.mode()), "" if values.dtype == object else 0))


def _typed(values: "pd.Series[Any]", own: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(own.dtype, pd.CategoricalDtype):
        levels = own.cat.categories.union(values.unique().tolist(), sort=False)
        return values.astype(pd.CategoricalDtype(levels, own.cat.ordered))
    if pd.api.types.is_numeric_dtype(own) and not pd.api.types.is_numeric_dtype(values):
        raise CefiError(
            f"the column {own.name!r} holds numbers at one device, and words at another"
        )
    if own.dtype.kind in "iu" and (
        (values % 1).any() or (values != values.astype(own.dtype)).any()
    ):
        return values  # another site's do not fit its type
    return values.astype(own.dtype)
