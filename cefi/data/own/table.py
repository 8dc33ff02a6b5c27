"""A CSV, TSV or Parquet table with a label column, and features or text."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow
from pyarrow import parquet

from cefi.core.decoding import decode
from cefi.core.errors import CefiError, unknown
from cefi.data.dataset import Dataset, hash_words
from cefi.data.own import columns, delimited, limits, numbers
from cefi.data.own.delimited import column_key
from cefi.data.own.labels import index_labels, plain, tidy
from cefi.data.spec import DatasetSpec

LABEL_NAMES = ("label", "labels", "class", "target", "y")


def read_table(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    limits.at_most(path.stat().st_size, limits.TABLE_BYTES, "bytes")
    if path.suffix.lower() in (".parquet", ".pq"):
        table = _parquet(path)
    else:
        table = delimited.parse(decode(path.read_bytes(), "it"), spec.label, notes)
    limits.at_most(table.shape[1], limits.COLUMNS, "columns")
    table = _named(table)

    label = _label(table, spec, notes)
    if len(unlabelled := table.index[table[label].isna() | (table[label] == "")]):
        raise CefiError(
            f"line {unlabelled[0]} has no {label!r} ({len(unlabelled)} such rows). "
            "Label these rows or remove them."
        )
    labels, names = index_labels(table[label], notes)
    if len(table) >= 20 and len(names) > len(table) / 2:
        raise CefiError(f"{label!r} has {len(names)} values in {len(table)} rows: it is no label")
    if lone := [name for name, n in Counter(names[i] for i in labels).items() if n == 1]:
        notes.append(f"The classes {lone[:10]} have one row each. Are they data?")

    ignored = [_find(table, name) for name in spec.ignore]
    kept = [_find(table, name) for name in spec.keep]
    texts = [_find(table, spec.text)] if spec.text else []
    table = table.drop(columns=[label, *ignored])
    if not texts:
        table = _typed(table, spec, kept, notes)
        texts = [n for n in table.columns if table[n].dtype == object and columns.is_text(table[n])]
        if texts and (others := [name for name in table.columns if name not in texts]):
            raise CefiError(
                f"it mixes text in {texts} with features in {others[:5]}. Name the text to learn "
                "from with --text, or leave it out with --ignore (`text`, `ignore` in a suite)."
            )
    if not texts:
        return Dataset("vector", columns.features(table, notes), labels, names, notes=notes)
    notes.append(f"Only the text in {texts} is learnt from.")
    joined = [plain(" ".join(map(str, row))) for row in table[texts].to_numpy()]
    if empty := sum(not text.strip() for text in joined):
        notes.append(f"{empty} rows have no text, and are kept.")
    return Dataset("text", hash_words(joined), labels, names, notes=notes)


def _parquet(path: Path) -> pd.DataFrame:
    """Numbers stay numbers; all else becomes text, as in a CSV. Lines count rows from 1."""
    try:
        with parquet.ParquetFile(path) as file:
            limits.at_most(file.metadata.num_rows, limits.SAMPLES, "rows")
            cells = file.metadata.num_rows * file.metadata.num_columns
            limits.at_most(4 * cells, limits.ARRAY_BYTES, "bytes of features")
            for field in file.schema_arrow:
                if pyarrow.types.is_nested(field.type):
                    raise CefiError(f"{field.name!r} holds lists or records; save it as an .npz")
            table: pd.DataFrame = file.read().to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise CefiError(f"it is not a whole Parquet file: {error}") from error
    for name in table:
        if table[name].dtype.kind not in "iuf":
            cells_ = ["" if pd.isna(cell) else str(cell).strip() for cell in table[name]]
            table[name] = pd.Series(cells_, dtype=object)
    names = ["index" if name.startswith("__index_level_") else tidy(name) for name in table.columns]
    return table.set_axis(names, axis=1).set_axis(range(1, len(table) + 1))


def _named(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise CefiError("it has no rows of data")
    blank = [not name and (table.iloc[:, i] == "").all() for i, name in enumerate(table.columns)]
    table = table.loc[:, [not is_blank for is_blank in blank]]
    if twice := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise CefiError(f"two columns are named {twice[0]!r}. Is the header row missing?")
    return table


def _find(table: pd.DataFrame, wanted: str) -> str:
    if wanted in table.columns:
        return wanted
    matches = [name for name in table.columns if column_key(name) == column_key(wanted)]
    if len(matches) > 1:
        raise CefiError(f"{wanted!r} may mean any of the columns {matches}")
    if not matches:
        raise CefiError(unknown("column", wanted, table.columns))
    return matches[0]


def _label(table: pd.DataFrame, spec: DatasetSpec, notes: list[str]) -> str:
    if spec.label:
        return _find(table, spec.label)
    likely = [name for name in table.columns if column_key(name) in LABEL_NAMES]
    likely = [name for name in likely if column_key(name) != "y"] or likely
    if len(likely) != 1:
        raise CefiError(
            "name the label's column with --label (`label` in a suite). "
            f"The columns are {list(table.columns[:30])}."
        )
    notes.append(f"The column {likely[0]!r} is the label.")
    return likely[0]


def _typed(
    table: pd.DataFrame, spec: DatasetSpec, kept: list[str], notes: list[str]
) -> pd.DataFrame:
    """The columns to learn from, with numbers parsed."""

    def without_identifiers(table: pd.DataFrame, rows: slice) -> pd.DataFrame:
        names = [
            n for n in table.columns if n not in kept and columns.is_identifier(n, table[n][rows])
        ]
        notes.extend(
            f"The column {name!r} looks like an id and is left out; --keep (`keep`) keeps it."
            for name in names
        )
        return table.drop(columns=names)

    # By name first, since an id may mix numbers with words.
    table = without_identifiers(table, slice(0, 0))
    written = [
        n for n in table.columns if table[n].dtype == object and numbers.is_numeric(table[n])
    ]
    decimal = spec.decimal or numbers.decimal_mark(table[written])
    parsed = {n: numbers.to_numbers(table[n], decimal) if n in written else table[n] for n in table}
    table = without_identifiers(pd.DataFrame(parsed, table.index), slice(None))
    if not table.shape[1]:
        raise CefiError("no column is left to learn from")
    return table
