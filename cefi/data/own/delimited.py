"""Reading delimited text: we find its form, and pandas parses it."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.data.own import limits
from cefi.data.own.header import locate, of_one_table, used
from cefi.data.own.names import find_label, named
from cefi.data.spec import DatasetSpec

BLANKS = ["", "NA", "NaN", "nan", "N/A", "null", "NULL", "?"]
DECIMAL_COMMA = re.compile(r"-?\d+,(\d\d?|\d{4,})")
MARKED = r"^[^A-Za-z]*,\d|\.\d{3}\."
QUOTED = re.compile(r"""(?m)(?<![^\n\t;,| ])(['"]).*?\1(?![^\n\t;,| ])""")


def parse(opened: Callable[[], IO[str]], spec: DatasetSpec, notes: list[str]) -> pd.DataFrame:
    """Columns of plain numbers, or else of stripped text, indexed by line."""
    csv.field_size_limit(limits.TABLE_BYTES)
    reader = CsvReader(opened, spec, notes)
    if reader.delimiter == "\t":
        with suppress(CefiError):
            return reader.read(notes)
        reader.quotes = {"quoting": csv.QUOTE_NONE}
        notes.append("Its quotes do not pair up, so they are read as characters like any other.")
    return reader.read(notes)


def _delimiter(head: list[str]) -> str:
    """The delimiter under which most rows have one width. Ties go to the rarer character."""

    def fit(form: tuple[str, Any]) -> float:
        rows = csv.reader(head[:200], delimiter=form[0], quoting=form[1], skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
        return max(widths.values(), default=0) / (2 if form[0] == " " else 1)

    quoted = [(sign, csv.QUOTE_MINIMAL) for sign in "\t;,| "]
    return max([*quoted, ("\t", csv.QUOTE_NONE), (",", csv.QUOTE_NONE)], key=fit)[0]


class CsvReader:
    """Finds a file's delimiter, quotes and header from its first lines, then reads its rows."""

    def __init__(self, opened: Callable[[], IO[str]], spec: DatasetSpec, notes: list[str]) -> None:
        with opened() as file:
            head = [file.readline(2**23) for _ in range(3)] + file.readlines(2**17)[:500]
        declared = re.fullmatch(r'\ufeff*"?sep=(.)"?\W*', head[0])
        head[0] = "\n" if declared else head[0].lstrip("\ufeff")
        self.delimiter = spec.delimiter or (declared[1] if declared else _delimiter(head))
        singles = sum(QUOTED.findall(line)[:1] == ["'"] for line in head[:20])
        self.quotes: Any = {"quotechar": "'" if 2 * singles > sum(map(bool, head[:20])) else '"'}
        rows = [row for row in self._rows(head) if any(row[1])]
        limits.table(0, max((len(cells) for _, cells in rows), default=0))
        self.header, self.preview = locate(rows, spec, notes) if len(rows) > 1 else ([], [])
        if not self.preview:
            raise CefiError("it needs a header row with rows of data under it")
        self.opened, self.first, names = opened, self.preview[0][0], named(self.header)
        self.label = label = names.index(find_label(names, spec.label))
        firsts = (cell for _, row in self.preview[:9] for cell in row[:label] + row[label + 1 :])
        has_comma = self.delimiter != "," and any(map(DECIMAL_COMMA.fullmatch, firsts))
        self.decimal = spec.decimal or ("," if has_comma else None)

    def _rows(self, lines: Iterable[str], first: int = 1, **form: Any) -> Iterator[Any]:
        if self.delimiter == " ":
            lines = (" ".join(line.split()) + "\n" for line in lines)
        form |= {"delimiter": self.delimiter, "skipinitialspace": True, **self.quotes}
        reader, line = csv.reader(lines, **form), first
        try:
            for cells in reader:
                yield line, [cell.strip().rstrip("\x1a") for cell in cells]
                line = first + reader.line_num
        except csv.Error as error:
            raise CefiError(f"line {line} has a quote that is not closed or doubled") from error

    def _body(self) -> IO[str]:
        file = self.opened()
        for _ in range(self.first - 1):
            file.readline()
        return file

    def read(self, notes: list[str]) -> pd.DataFrame:
        size, breaks, marks, width = 0, 0, 0, len(self.header)
        with self._body() as file:
            while block := file.read(2**16):
                limits.at_most(size := size + len(block), limits.TABLE_BYTES, "or more bytes")
                breaks, marks = breaks + block.count("\n"), marks + block.count(self.delimiter)
                lines = breaks + 1 - (len(block) - len(block.rstrip("\n")))
                if self.preview[-1][0] - self.first < len(self.preview):  # each line is a row
                    limits.table(lines, width)
        # pandas pads short rows and obeys stray quotes. Where the counts allow either, we look.
        table = None
        with suppress(pd.errors.ParserError):
            table = self._table(lines, width) if marks == lines * (width - 1) else None
        if table is None or len(table) < lines or self._is_doubtful(table):
            starts, widths, is_filled = self._walk()
            table = self._table(len(starts), max(width, widths.max()))
            table = table.set_axis(pd.Index(starts[: len(table)]))[is_filled[: len(table)] > 0]
        if all(table.dtypes == "str") and (again := table.eq(self.header).all(axis=1)).any():
            notes.append(f"The header is repeated on line {again.idxmax()}; repeats are left out.")
            table = table[~again]
        table.attrs["decimal"] = self.decimal
        return table.set_axis(named(self.header), axis=1).rename_axis("line")

    def _is_doubtful(self, table: pd.DataFrame) -> bool:
        """Whether a row may have been padded, or may be a header."""
        is_padded = table.iloc[:, -1].isin(["", np.nan]).any()
        names = [name for name in self.header if not name.isdigit()]
        return bool(is_padded or table[self.label].isin(names).any())

    def _table(self, rows: int, width: int, words: Iterable[int] = ()) -> pd.DataFrame:
        """Parses the rows, with the columns `words` as text; again, if more prove to hold any."""
        places, worded = range(len(self.header)), {self.label, *words}
        blanks: Any = {place: BLANKS for place in places if place not in worded}
        with self._body() as file, warnings.catch_warnings(action="ignore"):
            table: pd.DataFrame = pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(worded, "str"),
                na_values=blanks,
                keep_default_na=False,
                decimal=self.decimal or ".",
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=rows,
                **self.quotes,
            )
        table = table.iloc[:, : len(places)]
        found = {place for place, kind in enumerate(table.dtypes) if kind.kind not in "iuf"}
        texts = (table[place].astype("str") for place in found - {self.label})
        if not self.decimal and any(cells.str.contains(MARKED).any() for cells in texts):
            found = set(places)  # beside a decimal comma, 1.000 is a thousand
        if found > worded:
            return self._table(rows, width, found)
        for place in worded:
            table[place] = table[place].fillna("").str.strip().str.rstrip("\x1a")
        return table.set_axis(table.index + self.first)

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

        with self._body() as file:
            rows = of_one_table(self._rows(file, self.first, strict=True), self.header, self.label)
            found = np.fromiter((checked(*row) for row in rows), (np.int32, 3)).T
        limits.table(found[2].sum(), most)
        return found
