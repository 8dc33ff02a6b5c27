"""CSV and TSV as people save them: finding the delimiter, the header and the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cefi.core.errors import CefiError
from cefi.data.own import limits
from cefi.data.own.labels import tidy

DELIMITERS = "\t;,|"
PREVIEW = 200
Row = tuple[int, list[str]]


def column_key(name: str) -> str:
    """Names match whatever their letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", tidy(name).casefold())


def parse(text: str, label: str | None, notes: list[str]) -> pd.DataFrame:
    """The cells as stripped text, indexed by the line on which each row starts."""
    csv.field_size_limit(limits.TABLE_BYTES)
    text = text.rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(DELIMITERS, key=lambda candidate: _fit(text, candidate))
    rows = list(islice(_rows(text, delimiter), limits.SAMPLES + PREVIEW))
    limits.at_most(len(rows), limits.SAMPLES, "or more rows")
    if len(rows) < 2:
        raise CefiError("it needs a header row with rows of data under it")

    start = _header(rows[:PREVIEW], label)
    if start:
        notes.append(f"The header is on line {rows[start][0]}; what is above it is left out.")
    (_, header), body = rows[start], rows[start + 1 :]
    if repeats := [line for line, cells in body if cells == header]:
        notes.append(f"The header is repeated on line {repeats[0]}; repeats are left out.")
        body = [row for row in body if row[1] != header]

    width = _used(header)
    for line, cells in body:
        if _used(cells) > width or len(cells) < width:
            raise CefiError(
                f"line {line} has {len(cells)} fields, but the header has {width}. "
                f"Quote values that hold {delimiter!r}, and remove lines that are not data."
            )
    lines, values = [line for line, _ in body], [cells[:width] for _, cells in body]
    return pd.DataFrame(values, lines, [tidy(name) for name in header[:width]], dtype=object)


def _used(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    stream = io.StringIO(text, newline=None)
    # Tab-separated text rarely quotes, and a lone quote in it is then a character like any other.
    bare = delimiter == "\t" and not _quotes_pair_up(text)
    reader = csv.reader(
        stream,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        raise CefiError(
            f"line {line} has a quote that is not closed or doubled ({error})"
        ) from error


def _quotes_pair_up(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text, newline=None), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True


def _fit(text: str, delimiter: str) -> int:
    """How many of the first rows have one width above 1. Ties go to the rarer character."""
    rows = islice(_rows(text[:2_000_000], delimiter, strict=False), PREVIEW)
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(widths.values(), default=0)


def _header(rows: list[Row], label: str | None) -> int:
    """The first row that is as wide as the table and mostly filled. Titles are not."""
    width = Counter(_used(cells) for _, cells in rows).most_common(1)[0][0]
    wide = [
        index
        for index, (_, cells) in enumerate(rows)
        if _used(cells) >= width and sum(map(bool, cells)) > width / 2
    ]
    if label:
        for index in wide[:10]:
            if column_key(label) in map(column_key, rows[index][1]):
                return index
    return wide[0] if wide else 0
