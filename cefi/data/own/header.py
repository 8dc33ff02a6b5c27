"""Where a table starts among a file's first rows, and whether a header names its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cefi.core.errors import CefiError
from cefi.data.own.names import LABEL_NAMES, column_key
from cefi.data.own.numbers import GAPS
from cefi.data.spec import DatasetSpec

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Rows = list[Row]
_NUMBER = re.compile(r"\W*\d[\d\W]*([eE][+-]?\d+)?")


def used(cells: list[str]) -> int:
    """The row's width, without the empty cells at its end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def locate(rows: Rows, spec: DatasetSpec, notes: list[str]) -> tuple[list[str], Rows]:
    """The columns' names, and the rows of data. Titles are narrow or mostly empty."""
    table = [cells for _, cells in rows]
    width = Counter(map(used, table)).most_common(1)[0][0]
    filled = [i for i, cells in enumerate(table) if sum(map(bool, cells)) > width / 2]
    wide = [i for i in filled if used(table[i]) >= width] or [0]
    label = "" if _NUMBER.fullmatch(spec.label or "") else column_key(spec.label or "")
    start = next((i for i in wide[:10] if label and label in map(column_key, table[i])), wide[0])
    header, first = table[start], start + 1
    if not (_is_header(header, table[first:], spec) if spec.header is None else spec.header):
        above = table[start - 1] if start else []
        if len(above) == len(header) - 1 > 1 and _is_header(["", *above], table[start:], spec):
            header, first, start = ["", *above], start, start - 1  # R names its rows
        else:
            start = first = next((i for i in filled if len(table[i]) >= width), start)
            usual = Counter(map(len, table)).most_common(1)[0][0]
            width = max(used(cells) for cells in table if len(cells) == usual)
            header = [str(place) for place in range(width)]
            notes.append("There is no header, so the columns are numbered from 0; see --header.")
    if start:
        notes.append(f"The table starts on line {rows[start][0]}; what is above it is left out.")
    return header, rows[first:]


def of_one_table(rows: Iterable[Row], header: list[str], label: int) -> Iterator[Row]:
    """Passes the rows on, but refuses a header that stands under a title, or is another one."""
    if _NUMBER.fullmatch(header[label]):  # a row of data may hold that name too
        yield from rows
        return
    names, waiting = set(filter(None, header)), Rows()
    for line, cells in rows:
        filled = len(cells) - cells.count("")
        if filled < min(2, len(names)):
            waiting.append((line, cells))
            continue
        if header[label] in cells and len(names.intersection(cells)) >= max(2, filled / 3):
            titles = [place for place, above in waiting if any(above)]
            if titles or cells[: used(cells)] != header[: used(header)]:
                raise CefiError(
                    f"a second table starts on line {titles[0] if titles else line}. Put all the "
                    "rows under one header. If each table is a site's, add a column that names "
                    "the site, and give it as --site."
                )
        yield from waiting
        yield line, cells
        waiting.clear()
    yield from waiting


def _is_header(row: list[str], below: list[list[str]], spec: DatasetSpec) -> bool:
    """Whether the row names the columns. Each votes on whether its cell is like those below."""
    names = [cell for cell in row if cell]
    if len(names) > 2 and names == [str(place) for place in range(len(names))]:  # pandas' own
        return True
    votes = -0.5 if _NUMBER.fullmatch(spec.label or "") else 0.5
    label = not _NUMBER.fullmatch(spec.label or "") and column_key(spec.label or "y")
    for head, *cells in zip(row, *(cells for cells in below if cells != row), strict=False):
        cells = [cell for cell in cells if cell.casefold() not in GAPS]
        if column_key(head) in (label, *LABEL_NAMES[:-1]) and head not in cells:
            return True
        if cells and head.casefold() not in GAPS:
            is_like = (
                head in cells
                or _NUMBER.fullmatch(head)
                or min(head.count(" "), cells[0].count(" ")) > 2
            )
            votes += -1 if is_like else 1
    return votes > 0
