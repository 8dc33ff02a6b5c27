"""Numbers in a table's cells, with decimal points or decimal commas."""

import re

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array

MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?"}
# In a column of categories these are values like any other.
MISSING_AMONG_NUMBERS = {"none", "-", "–", "—", "--", ".", "missing", "nil"}


def _pattern(decimal: str) -> str:
    thousands = "[, ']" if decimal == "." else "[. ']"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}})"
    mark = re.escape(decimal)
    return rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


PATTERNS = {decimal: re.compile(_pattern(decimal)) for decimal in ".,"}
_SIGNS = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_UNITS = re.compile(r"[$€£¥]\s*|\s*[$€£¥%]")
_DEBIT = re.compile(r"\((.+)\)|(.*\d)-")


def _bare(cell: str) -> str:
    """Without currency and per cent signs, and with an accountant's (1) or 1- as -1."""
    text = _UNITS.sub("", cell.translate(_SIGNS)).lstrip("'")
    debit = _DEBIT.fullmatch(text)
    return f"-{debit[1] or debit[2]}" if debit else text


def readings(cell: str) -> str:
    """The decimal marks under which a cell is a number."""
    text = _bare(cell)
    return "".join(mark for mark, pattern in PATTERNS.items() if pattern.fullmatch(text))


def is_gap(cell: str) -> bool:
    return cell.casefold() in MISSING or cell.casefold() in MISSING_AMONG_NUMBERS


def is_numeric(column: "pd.Series[str]") -> bool:
    """Whether the column holds numbers. A few words among many numbers are an error."""
    counts = column.value_counts()
    cells = [str(cell) for cell in counts.index if not is_gap(str(cell))]
    words = [cell for cell in cells if not readings(cell)]
    distinct_numbers = len(cells) - len(words)
    if words and distinct_numbers > 5 and counts[words].sum() < counts[cells].sum() / 2:
        line = column.index[column.isin(words)][0]
        raise CefiError(
            f"line {line}: {column[line]!r} is not a number, in the column of numbers "
            f"{column.name!r}. Correct or empty the cell, or list the column under `ignore`."
        )
    return bool(cells) and not words


def decimal_mark(table: pd.DataFrame) -> str:
    """The one mark that fits all the numbers. `1,234` alone fits both, and is not guessed at."""
    only: dict[str, str] = {}
    doubtful = None
    for name in table:
        for line, cell in table[name].drop_duplicates().items():
            if "," in cell or "." in cell:
                marks, where = readings(cell), f"{cell!r} (line {line}, column {name!r})"
                if len(marks) == 1:
                    only.setdefault(marks, where)
                elif marks and "," in cell:
                    doubtful = doubtful or where
    if len(only) == 2:
        raise CefiError(f"{only['.']} has a decimal point, but {only[',']} a decimal comma")
    if not only and doubtful:
        raise CefiError(
            f"the comma in {doubtful} may mark decimals or thousands. "
            "Give the decimal mark: --decimal , or --decimal . (`decimal` in a suite)."
        )
    return next(iter(only), ".")


def to_numbers(column: "pd.Series[str]", decimal: str) -> Array:
    """NaN for a missing value."""
    values = {}
    for line, cell in column.drop_duplicates().items():
        if is_gap(cell):
            values[cell] = np.nan
        elif decimal in readings(cell):
            digits = re.sub(rf"[^\deE+\-{decimal}]", "", _bare(cell))
            values[cell] = float(digits.replace(",", ".")) / (100 if "%" in cell else 1)
        else:
            raise CefiError(f"line {line}: {cell!r} is no number with the decimal mark {decimal!r}")
    return column.map(values).to_numpy(np.float64)
