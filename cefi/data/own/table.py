"""A table with a label column, and features or text."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import UNKNOWN, Dataset
from cefi.data.own import columns, formats, numbers
from cefi.data.own.columns import Column
from cefi.data.own.ids import Id, find_ids, index_persons, note_runs, repeating_ids
from cefi.data.own.labels import index_labels, plain
from cefi.data.own.names import find, find_label
from cefi.data.own.sites import index_sites, without_tiny_sites
from cefi.data.own.strays import without_strays
from cefi.data.spec import DatasetSpec

PROSE_WORDS, FEW_FEATURES, MANY_CLASSES = 6, 2, 20


def read_table(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    table = formats.load(path, spec, notes)
    if table.empty:
        raise CefiError("it has no rows of data")
    return TableReader(table, spec, notes).dataset()


class TableReader:
    """Gives each column its role, and makes a data set of them."""

    def __init__(self, table: pd.DataFrame, spec: DatasetSpec, notes: list[str]) -> None:
        self.spec, self.notes = spec, notes
        self.declared, table.attrs = table.attrs, {}  # pandas would copy them at every step
        self.names = names = list(table.columns)
        self.label = find_label(names, spec.label)
        if spec.label is None or spec.label.lstrip("-").isdigit():
            notes.append(f"The column {self.label!r} is the label.")
        self.ignored = {find(names, name) for name in spec.ignore}
        self.kept = {find(names, name) for name in spec.keep}
        self.table = without_strays(table, self.label, notes)
        self.roles = {self.label: "label"}
        self.text = self._given_role(spec.text, "text")
        self.site = self._given_role(spec.site, "site")
        self.group = self._given_role(spec.group or None, "group")

    def _given_role(self, wanted: str | None, role: str) -> str | None:
        if not wanted:
            return None
        name = find(self.names, wanted)
        if name in self.roles:
            raise CefiError(f"the column {name!r} cannot be the {role}, and the {self.roles[name]}")
        self.roles[name] = role
        return name

    def dataset(self) -> Dataset:
        table, notes = self.table, self.notes
        is_labelled = ~numbers.blanks(table[self.label], self.label in self.kept, "class", notes)
        if not is_labelled.any():
            raise CefiError(f"no row has a {self.label!r}")
        sites, site_names = None, list[str]()
        if self.site:
            sites, site_names = index_sites(table[self.site], self.site in self.kept, notes)
        written = np.where(is_labelled, pd.factorize(table[self.label])[0], UNKNOWN)
        open_names = [n for n in self.names if n not in self.roles and n not in self.kept]
        ids = find_ids(table, open_names, written, sites)
        persons = self._persons(ids, sites)
        if sites is not None:
            sites, site_names = without_tiny_sites(sites, site_names, is_labelled, persons, notes)
            is_labelled &= sites != UNKNOWN
        labels, classes = self._labels(is_labelled)

        chosen = _choose(self._candidates(ids), notes)
        self.roles |= {name: column.role for name, column in chosen.items()}
        if persons is None and self.spec.group is None:
            note_runs([column.values for column in chosen.values()], notes)
        about: dict[str, Any] = {
            "notes": notes,
            "columns": dict.fromkeys(self.names, "left out") | self.roles,
            "groups": sites,
            "site_names": site_names,
            "persons": persons,
            "is_unlabelled": ~is_labelled,
        }
        if "text" not in self.roles.values():
            return Dataset("vector", columns.features(chosen, notes), labels, classes, **about)
        parts = (column.values for column in chosen.values())
        texts = [plain(" ".join(row)) for row in zip(*parts, strict=True)]
        if empty := sum(not text.strip() for text in texts):
            notes.append(f"{empty} rows have no text, and are kept.")
        return Dataset.of_texts(texts, labels, classes, **about)

    def _persons(self, ids: dict[str, Id], sites: Array | None) -> Array | None:
        """Whose each row is: by the column that is asked for, or else by an id that repeats."""
        repeating = repeating_ids(self.table, ids) if self.spec.group is None else []
        group = self.group or next(iter(repeating), None)
        if group is None:
            return None
        self.roles[group] = "group"
        persons = index_persons(self.table[group], sites, self.notes)
        if repeating[1:]:
            self.notes.append(f"The ids {repeating[1:]} repeat too, and --group may name one.")
        return persons

    def _labels(self, is_labelled: Array) -> tuple[Array, list[str]]:
        """Indices `[N]`, `UNKNOWN` for the rows that are taken without one, and class names."""
        label, notes = self.label, self.notes
        known, classes = index_labels(self.table[label][is_labelled], notes, label in self.kept)
        if len(known) >= 20 and len(classes) > len(known) / 2:
            raise CefiError(
                f"{label!r} has {len(classes)} values in {len(known)} rows: it is no label"
            )
        if len(classes) > MANY_CLASSES and all(re.fullmatch(numbers.NUMBER, c) for c in classes):
            notes.append(
                f"{label!r} looks like a measurement. Each of its values is taken as a class."
            )
        if lone := [classes[index] for index in np.flatnonzero(np.bincount(known) == 1)]:
            notes.append(f"The classes {lone[:10]} have one row each. Are they data?")
        has_no_header = self.spec.header is None and label == str(self.names.index(label))
        if has_no_header and lone == [classes[known[0]]]:
            raise CefiError(
                f"the first row may be a header, since no other has its label {lone[0]!r}. "
                "Give --header or --no-header."
            )
        labels = np.full(len(is_labelled), UNKNOWN)
        labels[is_labelled] = known
        return labels, classes

    def _candidates(self, ids: dict[str, Id]) -> dict[str, Column]:
        """The columns that might be learnt from, each with its role or the reason against it."""
        if self.text:
            return {self.text: Column("text", self.table[self.text].astype("str").fillna(""))}
        found, nominal = {}, self.declared.get("nominal", ())
        for name in (n for n in self.names if n not in self.roles and n not in self.ignored):
            cells, is_code = self.table[name], ids.get(name) is Id.CATEGORY
            if name in ids and not is_code:
                found[name] = Column(columns.ID, cells)
            else:
                found[name] = columns.classify(cells, name in self.kept, is_code or name in nominal)
        written = [column.written for column in found.values() if column.written is not None]
        mark = self.spec.decimal or self.declared.get("decimal") or numbers.decimal_mark(written)
        for name, column in found.items():
            if column.role == "number":
                columns.settle(column, mark, name in self.kept)
        return found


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
