"""Which of a table's columns a model reads, found by trying other values in each."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cefi.adapters.made_up.columns import Column, kind_of
from cefi.core.errors import CefiError
from cefi.core.storage import Array

Run = Callable[[pd.DataFrame], tuple[Array, Array]]  # to the features and the scores

TRIED = 8  # rows in which a column is changed
TOGETHER = 64  # columns that are tried in one batch
NONSENSE = "?"


def read_columns(table: pd.DataFrame, run: Run) -> list[str]:
    """Those that move the model's scores, or that its head hands on and its tail checks.

    So a column counts as read where a tree could have split on it, and did not.
    """
    trial, names = _Trial(table, run), list(map(str, table))
    read = []
    for start in range(0, len(names), TOGETHER):
        read += trial.read_among(names[start : start + TOGETHER])
    return read


class _Trial:
    def __init__(self, table: pd.DataFrame, run: Run) -> None:
        self.table, self.run = table, run
        self.rows = table.iloc[np.linspace(0, len(table) - 1, TRIED).astype(int)]

    def read_among(self, names: list[str]) -> list[str]:
        try:
            features, scores = map(_moved, self.run(self._varied(names)))
        except CefiError:  # the model refuses one of the new values, so it reads that column
            if len(names) == 1:
                return names
            return [read for name in names for read in self.read_among([name])]
        return [
            name
            for name, is_handed_on, counts in zip(names, features, scores, strict=True)
            if counts or (is_handed_on and self._is_checked(name))
        ]

    def _varied(self, names: list[str]) -> pd.DataFrame:
        """The rows as they are, and then once for each column, with other values in it."""
        varied = self.rows.iloc[np.tile(np.arange(TRIED), len(names) + 1)].reset_index(drop=True)
        for block, name in enumerate(names, 1):
            parts = self.table[name], _other_values(self.table[name])
            places = self.rows.index[np.tile(np.arange(TRIED), len(names) + 1)].to_numpy().copy()
            places[block * TRIED : (block + 1) * TRIED] = len(self.table) + np.arange(TRIED)
            varied[name] = pd.concat(parts).array.take(places)
        return varied

    def _is_checked(self, name: str) -> bool:
        try:
            spoilt = self.run(self.rows.assign(**{name: NONSENSE}))[1]
        except CefiError:
            return True
        return not np.allclose(spoilt, self.run(self.rows)[1])


def _other_values(values: Column) -> Column:
    """From all over the column's range."""
    distinct = values.drop_duplicates()
    if kind_of(values) == "numbers" and values.dtype.kind in "iuf":
        distinct = distinct.sort_values()
        if len(distinct) == 1:
            distinct = distinct.fillna(0) + 1
    return distinct.iloc[np.linspace(0, len(distinct) - 1, TRIED).round().astype(int)]


def _moved(outputs: Array) -> Array:
    """`[columns]`: whether each block of rows differs from the first by more than rounding."""
    blocks = outputs.reshape(-1, TRIED, outputs.shape[1])
    is_same = np.isclose(blocks[1:], blocks[0], rtol=1e-5, atol=1e-6, equal_nan=True)
    moved: Array = ~is_same.all((1, 2))
    return moved
