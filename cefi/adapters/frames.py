"""Data frames are read by their columns' names, whatever the order, library or type of name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array


def columns_of(inputs: Any) -> list[str] | None:
    """Gives the names of a frame of pandas, polars or pyarrow, as text. Otherwise None."""
    if not hasattr(inputs, "columns"):
        return None
    return [str(name) for name in getattr(inputs, "column_names", inputs.columns)]


def as_pandas(inputs: Any) -> Any:
    """Converts another library's frame or series. Anything else stays as it is."""
    return inputs.to_pandas() if hasattr(inputs, "to_pandas") else inputs


def is_blank(inputs: Any) -> Array | bool:
    """Marks the rows of a table in which every value is missing. Other inputs give False."""
    table = as_pandas(inputs)
    if not isinstance(table, pd.DataFrame | np.ndarray) or table.ndim != 2:
        return False
    return np.asarray(pd.isna(np.asarray(table)).all(axis=1))


def columns_with_gaps(inputs: Any) -> list[str]:
    """Names the columns of a frame that hold a missing or an infinite value."""
    if not isinstance(table := as_pandas(inputs), pd.DataFrame):
        return []
    has_gaps = (table.isna() | table.isin([np.inf, -np.inf])).any()
    return [str(name) for name in table.columns[has_gaps]]


def are_numbered(columns: Sequence[str]) -> bool:
    """Says whether the names are 0, 1, and so on, as pandas names a bare array's columns."""
    return list(columns) == [str(place) for place in range(len(columns))]


def _places(found: Sequence[str]) -> dict[str, int]:
    """Gives each name's place, also as LightGBM spells it: `width_a` for `width a`."""
    places = {name: place for place, name in enumerate(found)}
    return {name.replace(" ", "_"): place for name, place in places.items()} | places


def lacking(inputs: Any, columns: Sequence[str] | None) -> list[str]:
    found = _places(columns_of(inputs) or columns or ())
    return [name for name in columns or () if name not in found]


def arranged(inputs: Any, columns: Sequence[str] | None) -> Any:
    """Keeps just `columns`, in that order. A narrower frame passes: a head may need fewer."""
    if not columns or (found := columns_of(inputs)) is None or found == columns:
        return inputs
    if twice := [name for name, count in Counter(found).items() if count > 1 and name in columns]:
        raise CefiError(f"the frame has two columns named {twice[0]!r}")
    absent = lacking(inputs, columns)
    if len(absent) == len(columns) and (are_numbered(found) or are_numbered(columns)):
        return inputs  # one side has no names, so only the order counts
    if absent and len(found) >= len(columns):
        raise CefiError(f"the frame lacks the columns {absent}")
    known = _places(found)
    places = [known[name] for name in columns if name in known]
    if isinstance(inputs, pd.DataFrame):
        return inputs.iloc[:, places]
    return inputs.select([found[place] for place in places])
