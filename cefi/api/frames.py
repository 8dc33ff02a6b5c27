"""Data frames are read by their columns' names, whatever the order."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cefi.core.errors import CefiError


def columns_of(inputs: Any) -> list[str] | None:
    """None unless `inputs` are a frame whose columns each have a name of their own."""
    if not isinstance(inputs, pd.DataFrame) or not inputs.columns.is_unique:
        return None
    names = inputs.columns.tolist()
    return names if all(isinstance(name, str) for name in names) else None


def lacking(inputs: Any, columns: Sequence[str] | None) -> list[str]:
    found = set(columns_of(inputs) or columns or ())
    return [name for name in columns or () if name not in found]


def arranged(inputs: Any, columns: Sequence[str] | None) -> Any:
    """With just `columns`, in that order. A narrower frame passes, since a head may need fewer."""
    if not columns or (found := columns_of(inputs)) is None or found == columns:
        return inputs
    if (absent := lacking(inputs, columns)) and len(found) >= len(columns):
        raise CefiError(f"the frame lacks the columns {absent}")
    return inputs[[name for name in columns if name not in absent]]
