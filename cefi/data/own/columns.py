"""What a table's columns are: identifiers, numbers, categories or text; and their features."""

import re

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.own import limits
from cefi.data.own.labels import tidy
from cefi.data.own.numbers import MISSING

MAX_CATEGORIES = 200
TEXT_WORDS = 3
_ID_WORD = re.compile(r"(^|\W)(ids?|uuid|guid)$|^id\W")
_ID_NAMES = re.compile(r"|#|index|idx|key|row\W?(num(ber)?|no)?|unnamed: \d+|level 0|(no|nr)\.?")


def is_identifier(name: str, column: "pd.Series[str] | pd.Series[float]") -> bool:
    """By its name; by counting the rows; or by being a single word that hardly repeats."""
    words = re.sub(r"(?<=[a-z])(?=I[dD]\b)|_", " ", name).casefold().strip()
    if _ID_WORD.search(words) or _ID_NAMES.fullmatch(words):
        return True
    if len(column) < 10:
        return False
    if column.dtype == object:
        return column.nunique() > 0.9 * len(column) and not is_text(column.astype(str))
    values = column.to_numpy(np.float64)
    steps = np.diff(values)
    if not column.is_unique or (values != values.round()).any():
        return False
    return bool((steps > 0).all() or (steps < 0).all() or np.ptp(values) < 1.5 * len(values))


def is_text(column: "pd.Series[str]") -> bool:
    varied = column.nunique() > min(MAX_CATEGORIES, len(column) / 4)
    return bool(varied and column.head(2000).str.count(r"\S+").mean() >= TEXT_WORDS)


def features(table: pd.DataFrame, notes: list[str]) -> Array:
    """Numbers as they are, with NaN where missing; categories one-hot, missing as one more."""
    blocks: list[tuple[Array, int]] = []
    for name in table:
        column = table[name]
        if column.dtype == object:
            spelt = {cell: tidy(cell).casefold() for cell in column.unique()}
            cells = column.map(
                {cell: "" if word in MISSING else word for cell, word in spelt.items()}
            )
            codes, categories = pd.factorize(cells, sort=True)
            remedy = "List the column under `ignore`, or name it as `text`."
            limits.at_most(len(categories), MAX_CATEGORIES, f"categories in {name!r}", remedy)
            blocks.append((codes, len(categories)))
            missing, rule = int((cells == "").sum()), "They form a category of their own."
        else:
            if len(huge := column.index[column.abs() > np.finfo(np.float32).max]):
                raise CefiError(f"line {huge[0]}: the value in {name!r} is infinite or too large")
            blocks.append((column.to_numpy(), 0))
            missing, rule = int(column.isna().sum()), "Each device fills in its own mean."
        if missing:
            notes.append(f"{missing} values of {name!r} are missing. {rule}")
    width = sum(max(1, size) for _, size in blocks)
    limits.at_most(4 * width * len(table), limits.ARRAY_BYTES, "bytes of features")
    return np.column_stack(
        [values[:, None] == np.arange(size) if size else values for values, size in blocks]
    ).astype(np.float32)
