"""A table with a label column, and features or text."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own import columns, formats, numbers
from cefi.data.own.columns import Column
from cefi.data.own.labels import index_labels, plain
from cefi.data.own.names import find, find_label
from cefi.data.own.sites import index_sites
from cefi.data.spec import DatasetSpec

PROSE_WORDS, FEW_FEATURES, MANY_CLASSES = 6, 2, 20


def read_table(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    table = formats.load(path, spec, notes)
    given, table.attrs = table.attrs, {}  # pandas would copy them at every step
    if table.empty:
        raise CefiError("it has no rows of data")
    names = list(table.columns)
    label = find_label(names, spec.label)
    if spec.label is None or spec.label.lstrip("-").isdigit():
        notes.append(f"The column {label!r} is the label.")
    ignored, kept = ({find(names, name) for name in given} for given in (spec.ignore, spec.keep))

    blanks = {""} if label in kept else numbers.MISSING
    blank = [cell for cell in table[label].unique() if str(cell).casefold() in blanks]
    if len(rows := table.index[table[label].isna() | table[label].isin(blank)]):
        hint = f" If {max(blank)!r} is a class, give --keep {label!r}." if any(blank) else ""
        raise CefiError(
            f"{rows.name} {rows[0]} has no {label!r} ({len(rows)} such rows). "
            f"Label these rows or remove them.{hint}"
        )
    labels, classes = index_labels(table[label], notes, exact=label in kept)
    if len(table) >= 20 and len(classes) > len(table) / 2:
        raise CefiError(f"{label!r} has {len(classes)} values in {len(table)} rows: it is no label")
    if len(classes) > MANY_CLASSES and all(re.fullmatch(numbers.NUMBER, c) for c in classes):
        notes.append(f"{label!r} looks like a measurement. Each of its values is taken as a class.")
    if lone := [classes[index] for index in np.flatnonzero(np.bincount(labels) == 1)]:
        notes.append(f"The classes {lone[:10]} have one row each. Are they data?")
    if lone == [classes[labels[0]]] and spec.header is None and label == str(names.index(label)):
        raise CefiError(
            f"the first row may be a header, since no other has its label {lone[0]!r}. "
            "Give --header or --no-header."
        )

    about: dict[str, Any] = {"notes": notes}
    roles = dict.fromkeys(names, "left out") | {label: "label"}
    if spec.site:
        if (site := find(names, spec.site)) in (label, spec.text and find(names, spec.text)):
            raise CefiError(f"the column {site!r} cannot be the site, and be learnt from too")
        about["groups"], about["site_names"] = index_sites(table[site], site in kept, notes)
        ignored, roles[site] = ignored | {site}, "site"

    if spec.text:
        text = find(names, spec.text)
        found = {text: Column("text", table[text].astype("str").fillna(""))}
    else:
        others = [name for name in names if name != label and name not in ignored]
        nominal = given.get("nominal", ())
        found = {n: columns.classify(table[n], n in kept, n in nominal) for n in others}
    written = [column.written for column in found.values() if column.written is not None]
    mark = spec.decimal or given.get("decimal") or numbers.decimal_mark(written)
    for name, column in found.items():
        if column.role == "number":
            columns.settle(column, mark, name in kept)
    chosen = _choose(found, notes)
    roles |= {name: column.role for name, column in chosen.items()}
    if "text" not in roles.values():
        inputs = columns.features(chosen, notes)
        return Dataset("vector", inputs, labels, classes, columns=roles, **about)
    texts = [plain(" ".join(row)) for row in zip(*(c.values for c in chosen.values()), strict=True)]
    if empty := sum(not text.strip() for text in texts):
        notes.append(f"{empty} rows have no text, and are kept.")
    return Dataset.of_texts(texts, labels, classes, columns=roles, **about)


def _choose(found: dict[str, Column], notes: list[str]) -> dict[str, Column]:
    """The features, or the text: a model takes one or the other."""
    texts = {name: column for name, column in found.items() if column.role == "text"}
    plain = {name: c for name, c in found.items() if c.role in ("number", "category")}
    prose = {name: c for name, c in texts.items() if columns.mean_words(c.values) >= PROSE_WORDS}
    chosen = texts if not plain else prose if prose and len(plain) <= FEW_FEATURES else plain
    for name, column in found.items():
        if name in chosen:
            notes += [f"The column {name!r} {column.remark}."] if column.remark else []
        elif name in texts:
            notes.append(f"The column {name!r} holds text and is left out; --text learns from it.")
        elif name in plain:
            notes.append(f"The column {name!r} is left out; to learn from it, --ignore the text.")
        elif not column.values.isin(["", np.nan]).all() or not name.startswith("Unnamed: "):
            flag = "" if column.role.startswith(("has", "is")) else "; --keep keeps it"
            notes.append(f"The column {name!r} {column.role}. It is left out{flag}.")
    if not chosen:
        raise CefiError(" ".join(["no column is left to learn from.", *notes[-10:]]))
    if chosen.keys() <= texts.keys():
        notes.append(f"Only the text in {list(chosen)} is learnt from.")
    return chosen
