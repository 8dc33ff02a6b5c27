"""A table's file as columns of numbers or of text, whatever its format."""

import io
import re
import struct
import zipfile
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any

import arff
import pandas as pd
import pyarrow
from pyarrow.dataset import dataset
from python_calamine import CalamineError

from cefi.core.decoding import encoding_of
from cefi.core.errors import CefiError, unknown
from cefi.data.own import delimited, limits
from cefi.data.own.labels import tidy
from cefi.data.own.names import LABEL_NAMES, column_key, named
from cefi.data.sources import files_under
from cefi.data.spec import DatasetSpec

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
# liac-arff knows no dates.
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+('.*?'|".*?"|\S+))\s+date\b.*""")
READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".dta": pd.read_stata,
    ".sas7bdat": pd.read_sas,
    ".xpt": lambda path: pd.read_sas(path).replace(16.0**-65, 0),  # which pandas makes of a zero
}
UNREAD = dict.fromkeys((".sav", ".zsav", ".por"), "SPSS") | dict.fromkeys((".rds", ".rdata"), "R")
UNREAD |= {".mat": "MATLAB", ".h5": "HDF5", ".pkl": "pickle", ".db": "SQLite", ".npy": "NumPy"}
UNREAD |= {f".{name.lower()}": name for name in ("HDF5", "Feather", "SQLite", "ZIP", "XML", "PDF")}
_LIBSVM = re.compile(r"[-+\d.eE]+( +\w+:[-+\d.eE]+)+\s*(#.*)?")
FAULTS = (ValueError, struct.error, pyarrow.ArrowException, CalamineError, arff.ArffException)


def parquet_parts(path: Path) -> list[Path]:
    """The Parquet files that make up one table; none for a folder that is mostly of other files."""
    files = [file for file in files_under(path) if file == path or file.name[0] != "_"]
    parts = [file for file in files if file.suffix.lower() in PARQUET]
    return parts if len(parts) >= sum(file.parent != path for file in files) / 2 else []


def load(path: Path, spec: DatasetSpec, notes: list[str]) -> pd.DataFrame:
    parts = parquet_parts(path)
    limits.at_most(sum(p.stat().st_size for p in parts or [path]), limits.TABLE_BYTES, "bytes")
    if kind := UNREAD.get(suffix := path.suffix.lower()):
        raise CefiError(f"we do not read the {kind} format. Export the table as CSV or Parquet.")
    try:
        if parts or suffix in READERS:
            return _typed(_parquet(path, parts, notes) if parts else READERS[suffix](path), notes)
        if suffix in WORKBOOKS:
            text = _sheet(path, spec, notes)
            spec = spec.model_copy(update={"delimiter": ","})
            return delimited.parse(lambda: io.StringIO(text, newline=None), spec, notes)
        return _text(path, spec, notes)
    except CefiError:
        raise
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
        with opened() as file:
            lines = [line for line in map(str.strip, file.readlines(2**12)) if line[:1] not in "#"]
        if ".json" in path.name.lower() or (lines and re.match(r'\[?\{\s*"', lines[0])):
            return _typed(_json(opened, lines), notes)
        if 2 * sum(bool(_LIBSVM.fullmatch(line)) for line in lines) > len(lines):
            return _typed(_libsvm(opened), notes)
        is_arff = ".arff" in path.name.lower()
        return _arff(opened, notes) if is_arff else delimited.parse(opened, spec, notes)
    except UnicodeError as error:
        raise CefiError(f"it is not text in {encoding}. Name another with --encoding.") from error


def _json(opened: Callable[[], IO[str]], first_lines: list[str]) -> pd.DataFrame:
    are_lines = bool(first_lines) and first_lines[0][0] + first_lines[0][-1] == "{}"
    options: Any = {"dtype": False, "convert_dates": False, "precise_float": True}
    with opened() as file:
        text = io.StringIO(file.read())
    try:
        table: pd.DataFrame = pd.read_json(text, lines=are_lines, **options)
    except ValueError as error:
        raise CefiError(
            f"it is no table in JSON or JSON lines ({error}). Remove any comment or code fence."
        ) from error
    return table


def _sample(path: Path, packing: str) -> bytes:
    """Bytes to tell the encoding by: the first block that is more than ASCII."""
    with pyarrow.input_stream(path, packing) as file:
        first = block = bytes(file.read(2**16))
        size = 0
        while block and block.isascii():
            limits.at_most(size := size + len(block), limits.TABLE_BYTES, "or more bytes")
            block = bytes(file.read(2**16))
        return block + bytes(file.read(4)) or first


def _sheet(path: Path, spec: DatasetSpec, notes: list[str]) -> str:
    if zipfile.is_zipfile(path):
        limits.unpacked(path, limits.TABLE_BYTES)
    labels = {column_key(spec.label)} if spec.label else set(LABEL_NAMES)
    with pd.ExcelFile(path, "calamine") as book:

        def rank(name: str) -> tuple[int, int]:
            sheet = book.book.get_sheet_by_name(name)
            # A codebook names the label too, but in a narrower row.
            heads = [row for row in sheet.to_python(nrows=10) if labels & set(map(column_key, row))]
            return max(map(len, heads), default=0), sheet.height

        sheets = [str(name) for name in book.sheet_names]
        if spec.sheet and spec.sheet not in sheets:
            raise CefiError(unknown("sheet", spec.sheet, sheets))
        name = spec.sheet or max(sheets, key=rank)
        if not spec.sheet and len(sheets) > 1:
            notes.append(f"Of the sheets {sheets}, {name!r} is read; see --sheet.")
        cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
    return cells.to_csv(header=False, index=False)


def _libsvm(opened: Callable[[], IO[str]]) -> pd.DataFrame:
    from sklearn.datasets import load_svmlight_file  # it takes a second to load

    cells, labels = load_svmlight_file(io.BytesIO(opened().read().encode()))
    limits.table(*cells.shape)
    table = pd.DataFrame(cells.toarray()).add_prefix("x")
    return pd.concat([pd.Series(labels, name="label"), table], axis=1)


def _parquet(path: Path, parts: list[Path], notes: list[str]) -> pd.DataFrame:
    files = dataset(parts, partitioning="hive", partition_base_dir=str(path))
    limits.table(files.count_rows(), len(files.schema))
    if len(parts) > 1:
        notes.append(f"The {len(parts)} Parquet files are read as one table.")
    table: pd.DataFrame = files.to_table().to_pandas(ignore_metadata=True)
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
    """The table as a CSV file would give it: numbers stay numbers, and all else becomes text."""
    limits.table(*table.shape)
    table = table.set_axis(named(list(table.columns)), axis=1)
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind not in "iuf"]:
        cells = table[name]
        with suppress(UnicodeError):
            if cells.dtype != object or not cells.map(pd.api.types.is_list_like).any():
                table[name] = cells.astype("str").fillna("").str.strip()
                continue
        notes.append(f"The column {name!r} holds bytes, lists or records. It is left out.")
        del table[name]
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
