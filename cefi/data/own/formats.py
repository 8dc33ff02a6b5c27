"""A table's file as columns of numbers or of text, whatever its format."""

import io
import zipfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO

import arff
import numpy as np
import pandas as pd
import pyarrow
import python_calamine
from pyarrow.dataset import dataset

from cefi.core.decoding import encoding_of
from cefi.core.errors import CefiError, unknown
from cefi.data.own import delimited, limits
from cefi.data.own.names import named
from cefi.data.sources import files_under
from cefi.data.spec import DatasetSpec

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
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
            return _typed(_parquet(path, parts, notes))
        if path.suffix.lower() in WORKBOOKS:
            text = _sheet(path, spec.sheet, notes)
            spec = spec.model_copy(update={"delimiter": ","})
            return delimited.parse(lambda: io.StringIO(text, newline=None), spec, notes)
        encoding = spec.encoding or _encoding(path, notes)

        def opened() -> IO[str]:
            return io.TextIOWrapper(pyarrow.input_stream(path, buffer_size=2**16), encoding)

        if ".arff" in path.name.lower():
            return _typed(_arff(opened))
        return delimited.parse(opened, spec, notes)
    except UnicodeError as error:
        raise CefiError(f"it is not text in {encoding}. Name another with --encoding.") from error
    except FAULTS as error:
        raise CefiError(f"it is damaged, or not what its name says: {error}") from error


def _encoding(path: Path, notes: list[str]) -> str:
    with pyarrow.input_stream(path) as file:
        blocks = islice(iter(lambda: file.read(2**16), b""), limits.TABLE_BYTES // 2**16)
        telling = max(blocks, key=lambda block: not block.isascii(), default=b"")
    name = encoding_of(telling, "it", "If it is a table, name its encoding with --encoding.")
    if not name.lower().startswith(("utf", "ascii")):
        notes.append(f"It is read as {name}. If words look wrong, give --encoding, such as cp1251.")
    return name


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


def _arff(opened: Callable[[], IO[str]]) -> pd.DataFrame:
    with opened() as file:
        limits.at_most(sum(1 for _ in islice(file, 2 * limits.SAMPLES)), limits.SAMPLES, "lines")
    with opened() as file:
        content = arff.load(line.strip("\ufeff\x1a") for line in file)
    limits.table(len(content["data"]), len(content["attributes"]))
    return pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers stay numbers; all else becomes text, as in a CSV."""
    table = table.set_axis(named(list(table.columns)), axis=1)
    for name in table.select_dtypes(exclude=[np.floating, np.integer]):
        table[name] = table[name].astype("str").fillna("").str.strip()
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
