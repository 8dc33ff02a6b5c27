"""What a table's columns are: numbers, categories or text, or of no use; and their features."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import UNSPACED
from cefi.data.own import limits, numbers
from cefi.data.own.labels import tidy, usual_spellings

MAX_CATEGORIES, TEXT_WORDS = 200, 3
ID, DATES = "looks like an id", "holds dates or times"
SERIAL_DAYS = 367, 73_050  # a spreadsheet's numbers for the days of 1901 to 2099
_DATE_NAME = re.compile(r"(\b|_)(date|datum|fecha|dob)(\b|_)")
_NUMBER_NAME = re.compile(r"(\b|_)(no|nr|num|number|code|ref)\W*$")
_CODE_NAME = re.compile(r"phone|mobile|passport|post(al)?.?code|(\b|_)(tel|fax|zip|ssn)(\b|_|code)")
_QUANTITY = (
    rf"^([^\x00-\x7f]?) ?({numbers.NUMBER}) ?((?:[A-Za-z/]|[^\x00-\x7f])[^\d ]{{0,9}}[23]?|)$"
)


@dataclass
class Column:
    """A column's values and its `role`: number, category or text, or else why it is left out."""

    role: str
    values: "pd.Series[Any]"
    written: "pd.Series[str] | None" = None  # the distinct numbers, until the decimal mark is known
    remark: str = ""


def mean_words(column: "pd.Series[str]") -> float:
    return float(column.head(2000).str.count(rf"[{UNSPACED}]{{2}}|[^\s{UNSPACED}]+").mean())


def classify(column: "pd.Series[Any]", keep: bool, is_nominal: bool) -> Column:
    """Finds a column's role from its cells. With `keep`, it is left out only if it must be."""
    if not keep and str(column.name).casefold().startswith("unnamed: "):
        filled = column.index[~column.isin(["", np.nan])]
        where = f" (first filled on {filled.name} {filled[0]})" if len(filled) else ""
        return Column(f"{ID} or a stray cell: it has no name{where}", column)
    if is_nominal:
        return _categories(column.astype("str").fillna(""))
    if column.dtype != "str":
        return Column("is empty" if pd.isna(column.to_numpy()).all() else "number", column)
    distinct = column.drop_duplicates()
    cells = numbers.bare(distinct)
    words = distinct[cells.index[~cells.str.fullmatch(numbers.NUMBER)]]
    if len(cells) and not len(words):
        return Column("number", column, cells)
    if not keep and _are_dates(cells.head(200)):
        return Column(DATES, column)
    if len(cells) > 2 and cells.str.fullmatch(_QUANTITY).all():
        unit = cells.str.replace(_QUANTITY, r"\1\3", regex=True).str.strip()
        if unit.str.lower().nunique() == 1:
            amounts = cells.str.replace(_QUANTITY, r"\2", regex=True)
            return Column("number", column, amounts, f"is read as numbers, in {unit.iloc[0]!r}")
        if not keep and len(words) > 12:
            return Column(f"mixes the units {sorted(set(unit))[:5]}", column)
    odd = int(column.isin(words).sum())
    if (
        not keep
        and len(cells) - len(words) > 5
        and odd < column.isin(distinct[cells.index]).sum() / 2
    ):
        if odd > 2:
            return Column(f"holds codes, or words among numbers: {numbers.cite(words)}", column)
        raise CefiError(
            f"{words.index.name} {words.index[0]}: {words.iloc[0]!r} is not a number, in the "
            f"column of numbers {column.name!r}. Correct or empty the cell, or --ignore the column."
        )
    if len(distinct) > min(MAX_CATEGORIES, len(column) / 4) and mean_words(column) >= TEXT_WORDS:
        return Column("text", column)
    if not keep and len(column) >= 10 and len(distinct) > 0.9 * len(column):
        return Column(f"{ID} or a name", column)
    return _categories(column)


def _are_dates(cells: "pd.Series[str]") -> bool:
    """Whether most of the cells are dates or times."""
    # pandas would take a bare number for a year, and `5 m` for a time.
    dated = cells[cells.str.contains(r"\d\D+\d|^\D{3,}\d") & ~cells.str.fullmatch(_QUANTITY)]
    spelt = dated.str.replace("[年月]", "-", regex=True).str.replace("日", " ")
    spelt = spelt.str.replace(r"\.? \D{3,14} (\d{4})$", r" Jan \1", regex=True)  # in any language
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True)
    return bool(dates.notna().sum() > 0.8 * len(cells))


def _categories(column: "pd.Series[str]") -> Column:
    """The column as sorted categories, with slips of spelling merged."""
    found, counts = column.value_counts(), Counter[str]()
    too_many = Column(f"has {len(found):,} categories, over {MAX_CATEGORIES}", column)
    if len(found) > 10 * MAX_CATEGORIES:
        return too_many
    spelt = {c: "" if tidy(c).casefold() in numbers.MISSING else tidy(c) for c in found.index}
    for cell, count in found.items():
        counts[spelt[cell]] += count
    usual = usual_spellings(counts, are_labels=False)
    names = sorted(set(usual.values()), key=lambda name: (name.casefold(), name))
    if len(names) > MAX_CATEGORIES:
        return too_many
    merged = {text: name for text, name in usual.items() if text != name}
    values = column.map({cell: usual[text] for cell, text in spelt.items()})
    remark = f"has spellings that are merged as {merged}" if merged else ""
    return Column("category", values.astype(pd.CategoricalDtype(names)), remark=remark)


def settle(column: Column, mark: str, keep: bool) -> None:
    """Parses written numbers, and tells a measure from a date or a counter of the rows."""
    if column.written is not None:
        distinct = column.values.drop_duplicates()
        parsed = numbers.to_numbers(column.written, mark) / (1 + 99 * distinct.str.contains("%"))
        column.values = pd.Series(
            parsed.to_numpy()[column.values.factorize()[0]], column.values.index
        )
    values, name = column.values.dropna().to_numpy(float), str(column.values.name).lower()
    if keep or len(values) < 10:
        return
    if _DATE_NAME.search(name) and SERIAL_DAYS[0] <= values.min() <= values.max() <= SERIAL_DAYS[1]:
        column.role = DATES
        return
    for end in {values.min(), values.max()} - {0}:
        others = values[values != end]
        is_usual = len(values) - len(others) > 1 and len(set(others[:1000])) > 4
        if is_usual and (abs(others - end).min() > np.ptp(others) or end <= -1 < 0 <= others.min()):
            column.remark = f"often holds {end:g}. If that is a code for a gap, empty those cells"
    if (values != values.round()).any() or len(set(values[:50])) < 0.9 * len(values[:50]):
        return
    steps, digits = np.diff(values), [len(f"{end:.0f}") for end in (values.min(), values.max())]
    is_sorted = (steps > 0).all() or (steps < 0).all()
    is_numbered = is_sorted and (_NUMBER_NAME.search(name) or np.median(abs(steps)) <= 3)
    is_counter = column.values.is_unique and np.ptp(values) < 1.5 * len(values)
    is_long = digits[0] == digits[1] > 8 and (values % 10).any()
    if is_numbered or is_counter or is_long or (digits[0] > 3 and _CODE_NAME.search(name)):
        column.role = ID
    elif is_sorted:
        column.remark = "is sorted, and is kept as a measure. If it is an id, --ignore it"


def features(columns: dict[str, Column], notes: list[str]) -> Array:
    """The inputs `[N, D]`: numbers, NaN where missing; categories one-hot, missing as one more."""
    for name, column in columns.items():
        values, rule = column.values, "Each member fills in its own mean."
        if column.role == "category":
            rule = "Gaps form a category of their own."
        elif len(huge := values.index[values.abs() > np.finfo(np.float32).max]):
            raise CefiError(f"{huge.name} {huge[0]}: {name!r} is infinite or too large")
        if missing := (values == "" if column.role == "category" else values.isna()).sum():
            notes.append(f"The column {name!r} lacks {missing:,} of its values. {rule}")
    parts = [column.values for column in columns.values()]
    limits.table(len(values), sum(p.nunique() if p.dtype == "category" else 1 for p in parts))
    coded = [pd.get_dummies(part) if part.dtype == "category" else part for part in parts]
    return np.column_stack([part.to_numpy(np.float32) for part in coded])
