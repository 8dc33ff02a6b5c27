"""Each site's made-up rows as a message, and all of them as one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import TypeAdapter

from cefi.adapters import frames
from cefi.adapters.made_up.columns import Kind
from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.protocol.messages import Tensors, from_json, to_json

# A column of words has the list of their codes, and its numbers are places in that.
_COLUMNS = TypeAdapter(dict[str, Literal["numbers", "times"] | list[str]])


@dataclass(frozen=True)
class Part:
    """One site's rows, coded. An array's columns are all named, even those that are left empty."""

    table: pd.DataFrame
    kinds: Mapping[str, Kind]

    def tensors(self) -> Tensors:
        columns: dict[str, str | list[str]] = {}
        numbers = []
        for name, kind in self.kinds.items():
            values = self.table[name]
            if kind == "words":
                places, codes = values.factorize(sort=True)
                columns[name], values = list(map(str, codes)), pd.Series(places).where(places >= 0)
            else:
                columns[name] = kind
            numbers.append(values.to_numpy(float))
        return {"made_up": torch.tensor(np.column_stack(numbers)), "columns": from_json(columns)}

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        try:
            columns = _COLUMNS.validate_python(to_json(tensors["columns"]))
            table = pd.DataFrame(tensors["made_up"].cpu().numpy(), columns=list(columns))
        except ValueError as error:
            raise CefiError(f"a participant's made-up rows make no table: {error}") from error
        kinds: dict[str, Kind] = {}
        for name, held in columns.items():
            kinds[name] = "words" if isinstance(held, list) else held
            if isinstance(held, list):
                table[name] = table[name].map(dict(enumerate(held))).astype(object)
        return cls(table.dropna(axis=1), kinds)


def check_widths(names: Sequence[Sequence[str]]) -> None:
    """Of each site's columns. An array's are known by their places alone."""
    if len(widths := {len(own) for own in names if frames.are_numbered(own)}) > 1:
        raise CefiError(
            f"without a shared set, arrays must have the same columns, and these have "
            f"{sorted(widths)}. Give frames, whose columns are matched by name."
        )


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """A row that lacks a column takes it from the nearest row that has it.

    Every member fills the same cells alike, so a row means one thing to all of them.
    """
    is_known = table.notna()
    lacking = [name for name in table if not is_known[name].all()]
    if not lacking:
        return table
    distances = _distances(table.drop(columns=lacking))
    donors: dict[bytes, Array] = {}
    filled = {}
    for name in lacking:
        has = is_known[name].to_numpy()
        if has.tobytes() not in donors:
            rows = np.arange(len(table))
            rows[~has] = rows[has][distances[np.ix_(~has, has)].argmin(1)]
            donors[has.tobytes()] = rows
        filled[name] = table[name].iloc[donors[has.tobytes()]].set_axis(table.index)
    return pd.DataFrame({name: filled.get(name, table[name]) for name in table})


def _distances(common: pd.DataFrame) -> Array:
    """`[N, N]`, squared. A little chance breaks the ties of coarse columns, or of none at all."""
    points = pd.get_dummies(common).to_numpy(float) if common.shape[1] else common.to_numpy()
    points = (points - points.mean(0)) / points.std(0).clip(1e-300)
    points = np.hstack([points, np.random.default_rng(0).normal(0, 0.1, (len(points), 2))])
    lengths = (points**2).sum(1)
    distances: Array = lengths[:, None] + lengths - 2 * points @ points.T
    return distances
