"""Numbers as people write them: with decimal commas, thousands marks, currencies and units."""

import unicodedata
from collections.abc import Collection
from typing import Any

import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array

MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?"}
# In a column of categories these are values like any other.
GAPS = MISSING | {"none", "-", "–", "—", "--", ".", "missing", "nil"}
PATTERNS = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{2,3}})*[{other} ']\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
NUMBER = "|".join(f"(?:{pattern})" for pattern in PATTERNS.values())
_SIGNS = str.maketrans("−–\u00a0\u202f\u2009’．，－", "--   '.,-")
_SIGNS |= {
    n: ord("0") + d for n in range(128, 0xFF20) if (d := unicodedata.decimal(chr(n), -1)) >= 0
}


def is_gap(cells: "pd.Series[Any]", words: Collection[str]) -> Array:
    """Whether each cell is empty, or one of these words in any letter case."""
    written = [cell for cell in cells.unique() if str(cell).casefold() in words]
    return (cells.isna() | cells.isin(written)).to_numpy()


def blanks(cells: "pd.Series[Any]", exact: bool, what: str, notes: list[str]) -> Array:
    """Marks the rows that have no class or no site, and notes them. With `exact`, NA is a name."""
    others = cells[~is_gap(cells, GAPS)].drop_duplicates().astype("str")
    are_numbers = len(others) > 1 and others.str.fullmatch(NUMBER).all()
    is_blank = is_gap(cells, {""} if exact else GAPS - {"none", "nil"} if are_numbers else MISSING)
    if is_blank.any():
        rows, word = cells.index[is_blank], cells[is_blank].astype("str").fillna("").max()
        hint = f" If {word!r} is a {what}, give --keep {cells.name!r}." if word else ""
        notes.append(
            f"Rows with no {cells.name!r} are taken without labels: {cite_rows(rows)}.{hint}"
        )
    return is_blank


def bare(cells: "pd.Series[str]") -> "pd.Series[str]":
    """The filled cells without currency and per cent signs, and with an accountant's (1) as -1."""
    cells = cells[~cells.str.lower().isin(GAPS)]
    if (unusual := ~cells.str.isascii()).any():
        cells = cells.mask(unusual, cells[unusual].str.translate(_SIGNS))
    cells = cells.str.replace(r"^'+|[$€£¥₹]\s*|\s*[$€£¥₹%]", "", regex=True)
    return cells.str.replace(r"^\((.+)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def cite(cells: "pd.Series[str]") -> str:
    return f"{cells.iloc[0]!r} ({cells.index.name} {cells.index[0]}, column {cells.name!r})"


def cite_rows(rows: "pd.Index[Any]") -> str:
    first = f"{rows.name} {rows[0]}"
    return f"{len(rows):,} rows, the first on {first}" if len(rows) > 1 else f"one, on {first}"


def decimal_mark(columns: list["pd.Series[str]"]) -> str:
    """The one mark that fits all the numbers. `1,234` alone fits both, and is not guessed at."""
    only, doubtful = {}, []
    for cells in reversed(columns):
        for mark, other in (".,", ",."):
            if len(unfit := cells[~cells.str.fullmatch(PATTERNS[other])]):
                only[mark] = cite(unfit)
        if len(with_comma := cells[cells.str.contains(",", regex=False)]):
            doubtful.append(cite(with_comma))
    if len(only) == 2:
        raise CefiError(f"{only['.']} has a decimal point, but {only[',']} a decimal comma")
    if not only and doubtful:
        raise CefiError(
            f"the comma in {doubtful[-1]} may mark decimals or thousands. "
            "Give the decimal mark: --decimal , or --decimal . (`decimal` in a suite)."
        )
    return next(iter(only), ".")


def to_numbers(cells: "pd.Series[str]", mark: str) -> "pd.Series[float]":
    if len(unfit := cells[~cells.str.fullmatch(PATTERNS[mark])]):
        raise CefiError(f"{cite(unfit)} is no number with the decimal mark {mark!r}")
    digits = cells.str.replace(rf"[^\deE+\-{mark}]", "", regex=True).str.replace(",", ".")
    return digits.astype("float64[pyarrow]").astype(float)
