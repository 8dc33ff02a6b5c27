"""The types of a frame's columns, which are restored where queries have lost them.

JSON and CSV turn categories, dates and their like into text, and a model may refuse that.
"""

import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

import numpy as np
import pandas as pd
from pydantic import BaseModel, JsonValue

from cefi.adapters import batches, calls
from cefi.adapters.model import AdaptedModel
from cefi.core.errors import CefiError
from cefi.protocol.messages import Tensors, from_json, to_json

KIND, ROWS = "column_types", 256
CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}


def _interval(text: str) -> Any:
    left, right = re.split(r",\s*", text[1:-1])
    closed: Any = CLOSED[text[0] + text[-1]]
    return pd.Interval(float(left), float(right), closed)


READERS: dict[str, Callable[[str], Any]] = {
    "Decimal": Decimal,
    "UUID": UUID,
    "Interval": _interval,
    "date": lambda text: datetime.datetime.fromisoformat(text).date(),
    "time": datetime.time.fromisoformat,
}


class ColumnType(BaseModel, frozen=True):
    """One column's type.

    Attributes:
        dtype: pandas' name for it.
        cells: the name of its values' class, if that is among `READERS`.
        levels: a category's, in their order. They are kept only if the model goes by their
            numbers, since they may be people's names.
    """

    dtype: str
    cells: str | None = None
    levels: list[JsonValue] | None = None
    is_ordered: bool = False

    def is_met_by(self, dtype: Any) -> bool:
        """Says whether a column of this `dtype` needs no work. Any numbers pass for numbers."""
        if dtype.kind in "biuf":
            return _is_of_numbers(self.dtype)
        return not self.cells and self.levels is None and str(dtype) == self.dtype

    def restored(self, values: "pd.Series[Any]") -> "pd.Series[Any]":
        if self.cells:
            values = values.astype(object).map(self._cell, na_action="ignore").astype(object)
        if self.dtype == "category":
            return self._as_category(values)
        if _is_of_numbers(self.dtype):
            return pd.to_numeric(values.infer_objects())
        if self.dtype.startswith(("datetime", "timedelta", "period", "interval")):
            return values.astype(pd.api.types.pandas_dtype(self.dtype))
        return values

    def _cell(self, value: Any) -> Any:
        is_plain = isinstance(value, str | int | float)
        return READERS[self.cells](str(value)) if self.cells and is_plain else value

    def _as_category(self, values: "pd.Series[Any]") -> "pd.Series[Any]":
        if self.levels is None:
            is_kept = isinstance(values.dtype, pd.CategoricalDtype)
            return values if is_kept else values.astype(pd.CategoricalDtype(None, self.is_ordered))
        known = pd.Index([self._cell(level) for level in self.levels])
        levels = known.union(pd.Index(values.dropna().astype(object).unique()), sort=False)
        return values.astype(object).astype(pd.CategoricalDtype(levels, self.is_ordered))


class ColumnTypes(BaseModel, frozen=True):
    """The type of each column, by its name."""

    by_name: dict[str, ColumnType] = {}

    @classmethod
    def fit(cls, model: AdaptedModel, inputs: Any) -> Self:
        """Notes the types of `inputs`, which the model can answer, if they are a pandas frame."""
        if not isinstance(inputs, pd.DataFrame) or not inputs.columns.is_unique:
            return cls()
        return cls(by_name={str(name): _type_of(model, inputs, name) for name in inputs.columns})

    @classmethod
    def of(cls, kept: Tensors) -> Self:
        return cls.model_validate(to_json(kept[KIND])) if KIND in kept else cls()

    def tensors(self) -> Tensors:
        return {KIND: from_json(self.model_dump(exclude_defaults=True))} if self.by_name else {}

    def restored(self, inputs: Any) -> Any:
        """Gives a frame with these types. A column that cannot have its type is left as it is."""
        if not self.by_name or not isinstance(inputs, pd.DataFrame):
            return inputs
        found = inputs
        for place, (name, dtype) in enumerate(zip(inputs.columns, inputs.dtypes, strict=True)):
            wanted = self.by_name.get(str(name))
            if not wanted or wanted.is_met_by(dtype):
                continue
            found = found.copy(deep=False) if found is inputs else found
            with suppress(ValueError, TypeError, KeyError, ArithmeticError):  # the model will say
                found.isetitem(place, wanted.restored(inputs.iloc[:, place]).array)
        return found


def _is_of_numbers(dtype: str) -> bool:
    return dtype.lower().startswith(("int", "uint", "float", "bool")) and "interval" not in dtype


def _type_of(model: AdaptedModel, table: pd.DataFrame, name: Any) -> ColumnType:
    values = table[name]
    if values.dtype.kind in "biuf":
        return ColumnType(dtype=str(values.dtype))
    cells = type(next(iter(values.dropna()), None)).__name__
    kind = ColumnType(dtype=str(values.dtype), cells=cells if cells in READERS else None)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return kind
    levels = None
    if _goes_by_codes(model, batches.first(table, ROWS), name):
        known = values.cat.categories.tolist()
        levels = [level if isinstance(level, int | float) else str(level) for level in known]
    return kind.model_copy(update={"levels": levels, "is_ordered": bool(values.cat.ordered)})


def _goes_by_codes(model: AdaptedModel, table: pd.DataFrame, name: Any) -> bool:
    """Says whether the model answers otherwise once a category's levels are in another order."""
    turned = table.copy()
    levels = table[name].cat.categories
    turned[name] = table[name].cat.reorder_categories(levels[1:].append(levels[:1]))
    try:
        before, after = (calls.as_tensor(model.run(rows)[1]).cpu() for rows in (table, turned))
    except (CefiError, TypeError, ValueError):
        return True
    return not np.allclose(before, after, equal_nan=True)
