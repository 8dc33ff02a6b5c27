"""Rows of a table that are no samples: totals, units, and remarks such as a source."""

import numpy as np
import pandas as pd

from cefi.core.storage import Array
from cefi.data.own import numbers

FIRST_ROWS = 50
_TOTAL = r"(?i)(grand |sub-? ?)?(totals?|sum(me)?|gesamt|mean|average|median|count)\b.{0,20}"


def without_strays(table: pd.DataFrame, label: str, notes: list[str]) -> pd.DataFrame:
    """Leaves out the totals, units and remarks. A row with a label is always a sample."""
    has_label = ~numbers.is_gap(table[label], numbers.MISSING)
    if has_label.all() or not has_label.any():
        return table
    rows = table[~has_label]
    is_filled = rows.notna() & (rows != "")
    # A lone cell is a remark only where samples fill more.
    usual = (table[has_label].head(1000).replace("", np.nan).count(axis=1) - 1).median()
    is_stray = is_filled.sum(axis=1).to_numpy() <= (1 if usual > 1 else 0)
    for name in rows.columns[rows.dtypes == "str"]:
        says_total = rows[name].str.fullmatch(_TOTAL) & ~rows[name].isin(table[name][has_label])
        is_stray |= says_total.to_numpy()
    is_stray |= _are_sums(rows, table[has_label])
    is_stray[0] |= not has_label[0] and _holds_units(table)
    if not is_stray.any():
        return table
    strays = rows.index[is_stray]
    notes.append(
        f"Totals, units or remarks with no {label!r} are left out: {numbers.cite_rows(strays)}."
    )
    return table.drop(strays)


def _holds_units(table: pd.DataFrame) -> bool:
    """Whether the first row has no number, and a word or a sign above a column of numbers."""
    cells = table.head(FIRST_ROWS).astype("str").fillna("")
    is_number = cells.apply(lambda column: column.str.fullmatch(numbers.NUMBER))
    is_above_numbers = is_number.iloc[1:].mean() > 0.5
    is_filled = ~numbers.is_gap(cells.iloc[0], numbers.MISSING)
    return bool(not is_number.iloc[0].any() and (is_filled & is_above_numbers).any())


def _are_sums(rows: pd.DataFrame, samples: pd.DataFrame) -> Array:
    """Whether each row holds, in most of its numbers, the sum of the samples' numbers."""
    values, others = rows.select_dtypes("number"), samples.select_dtypes("number")
    is_sum = np.isclose(values, others.sum(), rtol=1e-3, atol=0) & (others.nunique() > 2).to_numpy()
    found: Array = is_sum.sum(axis=1) > values.count(axis=1).to_numpy() / 2
    return found
