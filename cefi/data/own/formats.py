"""A table's file as columns of numbers or of text, whatever its format."""

import io
import re
import zipfile
from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

import arff
import pandas as pd
import pyarrow
import python_calamine
from pyarrow.dataset import dataset

from cefi.core.decoding import encoding_of
from cefi.core.errors import CefiError, unknown
from cefi.data.own import delimited, limits
from cefi.data.own.labels import tidy
from cefi.data.own.names import named
from cefi.data.sources import files_under
from cefi.data.spec import DatasetSpec

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
# liac-arff knows no dates.
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+('.*?'|".*?"|\S+))\s+date\b.*""")
FAULTS = (pyarrow.ArrowException, python_calamine.CalamineError, arff.ArffException)


def parquet_parts(path: Path) -> list[Path]:
    """A folder is one table if it holds Parquet files, and nothing else in its sub-folders."""
    files = [file for file in files_under(path) if file == path or file.name[0] != "_"]
    parts = [file for file in files if file.suffix.lower() in PARQUET]
    return parts if len(parts) >= sum(file.parent != path for file in files) / 2 else []


def load(path: Path, spec: DatasetSpec, notes: list[str]) -> pd.DataFrame:
    parts = parquet_parts(path)
    limits.at_most(sum(p.stat().st_size for p in parts or [path]), limits.TABLE_BYTES, "bytes")
    try:
        if parts:
            return _typed(_parquet(path, parts, notes), notes)
        if path.suffix.lower() in WORKBOOKS:
            text = _sheet(path, spec.sheet, notes)
            spec = spec.model_copy(update={"delimiter": ","})
            return delimited.parse(lambda: io.StringIO(text, newline=None), spec, notes)
        return _text(path, spec, notes)
    except FAULTS as error:
        raise CefiError(f"it is damaged, or not what its name says: {error}") from error


def _text(path: Path, spec: DatasetSpec, notes: list[str]) -> pd.DataFrame:
    packing = "gzip" if path.suffix.lower() == ".gz" else "detect"
    encoding = spec.encoding or encoding_of(_sample(path, packing), "it", "See --encoding.")
    if not spec.encoding and not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"It is read as {encoding}. If words look wrong, give --encoding.")

    def opened() -> IO[str]:
        return io.TextIOWrapper(pyarrow.input_stream(path, packing, 2**16), encoding)

    try:
        return (
            _arff(opened, notes)
            if ".arff" in path.name.lower()
            else delimited.parse(opened, spec, notes)
        )
    except UnicodeError as error:
        raise CefiError(f"it is not text in {encoding}. Name another with --encoding.") from error


def _sample(path: Path, packing: str) -> bytes:
    """The first block that is more than ASCII, to the end of a character: all may not fit."""
    with pyarrow.input_stream(path, packing) as file:
        first = block = bytes(file.read(2**16))
        size = 0
        while block and block.isascii():
            limits.at_most(size := size + len(block), limits.TABLE_BYTES, "or more bytes")
            block = bytes(file.read(2**16))
        return block + bytes(file.read(4)) or first


def _sheet(path: Path, wanted: str | None, notes: list[str]) -> str:
    if zipfile.is_zipfile(path):
        limits.unpacked(path, limits.TABLE_BYTES)
    with pd.ExcelFile(path, "calamine") as book:
        sheets = [str(name) for name in book.sheet_names]
        if wanted and wanted not in sheets:
            raise CefiError(unknown("sheet", wanted, sheets))
        name = wanted or max(sheets, key=lambda name: book.book.get_sheet_by_name(name).height)
        if not wanted and len(sheets) > 1:
            notes.append(f"Of the sheets {sheets}, the longest is read: {name!r}; see --sheet.")
        cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
    return cells.to_csv(header=False, index=False)


def _parquet(path: Path, parts: list[Path], notes: list[str]) -> pd.DataFrame:
    files = dataset(parts, partitioning="hive", partition_base_dir=str(path))
    rows, width = files.count_rows(), len(files.schema)
    limits.table(rows, width)
    if len(parts) > 1:
        notes.append(f"The {len(parts)} Parquet files are read as one table.")
    flat = [field.name for field in files.schema if not pyarrow.types.is_nested(field.type)]
    if nested := [name for name in files.schema.names if name not in flat]:
        notes.append(f"The columns {nested} hold lists or records and are left out; use an .npz.")
    table: pd.DataFrame = files.to_table(flat).to_pandas(ignore_metadata=True)
    return table.rename(columns=lambda name: "" if name.startswith("__index_level_") else name)


def _arff(opened: Callable[[], IO[str]], notes: list[str]) -> pd.DataFrame:
    with opened() as file:
        header = takewhile(lambda line: line.strip().lower() != "@data", file)
        width = sum(line.lstrip().lower().startswith("@attribute") for line in header)
        limits.table(sum(1 for _ in islice(file, limits.SAMPLES + 1)), width)
    with opened() as file:
        content = arff.load(_ARFF_DATE.sub(r"\1 string", line.strip("\ufeff\x1a")) for line in file)
    kinds = dict(content["attributes"])
    table = _typed(pd.DataFrame(content["data"], columns=list(kinds)), notes)
    table.attrs["nominal"] = {tidy(name) for name in kinds if isinstance(kinds[name], list)}
    return table


def _typed(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers stay numbers; all else becomes text, as in a CSV."""
    table = table.set_axis(named(list(table.columns)), axis=1)
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind not in "iuf"]:
        try:
            table[name] = table[name].astype("str").fillna("").str.strip()
        except UnicodeError:
            notes.append(f"The column {name!r} holds bytes that are no text. It is left out.")
            del table[name]
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
