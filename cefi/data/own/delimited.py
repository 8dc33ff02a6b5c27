"""Delimited text. pandas parses it in chunks, and numbers are float32 from the start."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import IO, Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.own import limits
from cefi.data.own.header import Rows, locate, used
from cefi.data.own.names import find_label, named
from cefi.data.spec import DatasetSpec

BLANKS = ["", "NA", "NaN", "nan", "N/A", "null", "NULL", "?"]
DECIMAL_COMMA = re.compile(r"-?\d+,(\d\d?|\d{4,})")


def parse(opened: Callable[[], IO[str]], spec: DatasetSpec, notes: list[str]) -> pd.DataFrame:
    """Columns of plain numbers, or else of stripped text, indexed by line."""
    csv.field_size_limit(limits.TABLE_BYTES)
    with opened() as file:
        head = [file.readline(2**23) for _ in range(3)] + file.readlines(2**17)[:500]
    head[0] = head[0].lstrip("\ufeff")
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', head[0]):
        head[0] = "\n"
    delimiter = spec.delimiter or (declared[1] if declared else _delimiter(head))
    rows = [row for row in _rows(head, delimiter) if any(row[1])]
    limits.at_most(max((len(cells) for _, cells in rows), default=0), limits.COLUMNS, "columns")
    header, preview = locate(rows, spec, notes) if len(rows) > 1 else ([], [])
    if not preview:
        raise CefiError("it needs a header row with rows of data under it")
    label = named(header).index(find_label(named(header), spec.label))
    firsts = (cell for _, row in preview[:9] for cell in row[:label] + row[label + 1 :])
    has_comma = delimiter != "," and any(map(DECIMAL_COMMA.fullmatch, firsts))
    body = Body(
        opened, delimiter, header, label, preview, spec.decimal or ("," if has_comma else None)
    )
    if delimiter == "\t":
        with suppress(CefiError):
            return body.read(notes)
        body = replace(body, quoting=csv.QUOTE_NONE)
        notes.append("Its quotes do not pair up, so they are read as characters like any other.")
    return body.read(notes)


def _rows(lines: Iterable[str], delimiter: str, first: int = 1, **options: Any) -> Iterator[Any]:
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options), first
    try:
        for cells in reader:
            yield line, [cell.strip().rstrip("\x1a") for cell in cells]
            line = first + reader.line_num
    except csv.Error as error:
        raise CefiError(f"line {line} has a quote that is not closed or doubled") from error


def _delimiter(head: list[str]) -> str:
    """The one under which most rows have one width. Ties go to the rarer character."""

    def fit(form: tuple[str, Any]) -> float:
        rows = csv.reader(head[:200], delimiter=form[0], quoting=form[1], skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
        return max(widths.values(), default=0) / (2 if form[0] == " " else 1)

    quoted = [(sign, csv.QUOTE_MINIMAL) for sign in "\t;,| "]
    return max([*quoted, ("\t", csv.QUOTE_NONE), (",", csv.QUOTE_NONE)], key=fit)[0]


def _long_counters(chunk: pd.DataFrame, rows: int) -> list[Any]:
    """Columns that may be ids, which float32 would round to their neighbours."""
    long = (chunk[place] for place in np.flatnonzero(chunk.head(1).to_numpy() > 2**24))
    return [of.name for of in long if of.is_monotonic_increasing or np.ptp(of) < 3 * rows]


@dataclass(frozen=True)
class Body:
    """The lines under the header."""

    opened: Callable[[], IO[str]]
    delimiter: str
    header: list[str]
    label: int
    preview: Rows
    decimal: str | None
    quoting: Any = csv.QUOTE_MINIMAL

    @contextmanager
    def _file(self) -> Iterator[IO[str]]:
        with self.opened() as file:
            for _ in range(self.preview[0][0] - 1):
                file.readline()
            yield file

    def read(self, notes: list[str]) -> pd.DataFrame:
        first, width = self.preview[0][0], len(self.header)
        size = breaks = marks = lines = 0
        with self._file() as file:
            while block := file.read(2**16):
                limits.at_most(size := size + len(block), limits.TABLE_BYTES, "or more bytes")
                breaks, marks = breaks + block.count("\n"), marks + block.count(self.delimiter)
                lines = breaks + 1 - (len(block) - len(block.rstrip("\n")))
                if self.preview[-1][0] - first < len(self.preview):  # each line is a row
                    limits.at_most(lines, limits.SAMPLES, "or more rows")
        # pandas pads short rows and obeys stray quotes. Where the counts allow either, we look.
        is_even = marks == lines * (width - 1)
        shape = (lines, width) if is_even else (self._walk.shape[1], self._walk[1].max())
        limits.at_most(4 * shape[0] * width, limits.ARRAY_BYTES, "bytes of features")
        try:
            table = self._table(shape[0], max(width, shape[1]), {self.label})
        except pd.errors.ParserError as error:
            raise CefiError(f"its {len(self._walk[0])} rows cannot be parsed: {error}") from error
        table.index += first
        if not is_even or len(table) < lines or self._may_be_padded(table):
            starts, _, is_filled = self._walk[:, : len(table)]
            table = table.set_axis(pd.Index(starts))[is_filled > 0]
        if all(table.dtypes == "str") and (again := table.eq(self.header).all(axis=1)).any():
            notes.append(f"The header is repeated on line {again.idxmax()}; repeats are left out.")
            table = table[~again]
        table.columns, table.index.name = pd.Index(named(self.header)), "line"
        table.attrs["decimal"] = self.decimal
        return table

    def _may_be_padded(self, table: pd.DataFrame) -> bool:
        if not table.iloc[:, -1].isin(["", np.nan]).any():
            return False
        with self._file() as file:
            marks = {-1 if '"' in line else line.count(self.delimiter) for line in file}
        return marks != {len(self.header) - 1} or bool(table[self.label].eq("").any())

    def _table(self, rows: int, width: int, worded: set[int]) -> pd.DataFrame:
        """The columns in `worded` as text. If more prove to hold any, the file is read again."""
        places = range(len(self.header))
        block, found, end = np.empty((len(places), rows), np.float32), set(worded), 0
        # While it is parsed, a text is its number among its column's distinct cells.
        cells = {place: defaultdict[str, int](count().__next__) for place in worded}
        exact: dict[int, Array] = {}
        with self._file() as file, np.errstate(all="ignore"):
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                names=range(width),
                index_col=False,
                converters={place: cells[place].__getitem__ for place in worded},
                na_values=BLANKS,
                keep_default_na=False,
                decimal=self.decimal or ".",
                skipinitialspace=True,
                skip_blank_lines=False,
                quoting=self.quoting,
                low_memory=False,
                nrows=rows,
                chunksize=max(512, min(rows // 32, 2**19 // width)),
            ):
                kinds = chunk.dtypes.tolist()
                found |= {place for place in places if kinds[place].kind not in "iuf"}
                if found > worded and not end:
                    break
                if found == worded:
                    chunk = chunk.iloc[:, : len(places)] if width > len(places) else chunk
                    exact = (
                        exact if end else {n: np.empty(rows) for n in _long_counters(chunk, rows)}
                    )
                    span = slice(end, end := end + len(chunk))
                    block[:, span] = chunk.to_numpy(np.float32).T
                    for place, values in exact.items():
                        values[span] = chunk[place]
        texts = {place: pd.Series(list(cells[place]), dtype="str") for place in worded}
        # Beside a decimal comma, 1.000 is a thousand.
        marked = (texts[n].str.contains(r"^[^A-Za-z]*,\d|\.\d{3}\.") for n in worded - {self.label})
        if not self.decimal and any(map(any, marked)):
            found = set(places)
        if found > worded:
            return self._table(rows, width, found)
        table = pd.DataFrame(block[:, :end].T, copy=False)
        for place, values in exact.items():
            table[place] = values[:end]
        for place, text in texts.items():
            codes = table[place].to_numpy(int)
            table[place] = text.str.strip().str.rstrip("\x1a").array.take(codes)
        return table

    @cached_property
    def _walk(self) -> Any:
        """Each row's line, its width, and whether it holds anything. Refuses a faulty row."""
        least, most = used(self.header), len(self.header)
        labels = {cells[self.label] for _, cells in self.preview if cells[self.label :]} - {""}
        place = self.label if self.label < most / 2 else self.label - most

        def is_row(text: str) -> bool:
            return len(cells := text.split(self.delimiter)) >= most and cells[place] in labels

        def checked(line: int, cells: list[str]) -> tuple[int, int, bool]:
            if any(cells) and (len(cells) < least or any(cells[most:])):
                raise CefiError(
                    f"line {line} has {len(cells)} fields, but the header has {most}. Quote "
                    f"values that hold {self.delimiter!r}, and remove lines that are not data."
                )
            if "\n" in (text := self.delimiter.join(cells)) and all(map(is_row, text.split("\n"))):
                raise CefiError(f"line {line} has a stray quote, which joins it to the rows below")
            return line, len(cells), any(cells)

        with self._file() as file:
            rows = _rows(
                file, self.delimiter, self.preview[0][0], strict=True, quoting=self.quoting
            )
            found = np.fromiter((checked(*row) for row in rows), (np.int32, 3)).T
        limits.at_most(found[2].sum(), limits.SAMPLES, "rows")
        return found
