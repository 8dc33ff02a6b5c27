"""A member's own table: what of it may cross, and the shared set as its model takes it."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from cefi.adapters import batches, calls, frames
from cefi.adapters.made_up import columns, units
from cefi.adapters.made_up.columns import MOST_COLUMNS, Column, blank, coded, kind_of, typed
from cefi.adapters.made_up.parts import Part, check_widths
from cefi.adapters.made_up.persons import Persons
from cefi.adapters.made_up.read_columns import read_columns
from cefi.adapters.made_up.summary import Summary
from cefi.adapters.made_up.units import Scale, Union
from cefi.adapters.made_up.without_data import shared_set_without_data
from cefi.adapters.model import AdaptedModel
from cefi.core.errors import CefiError, CefiWarning
from cefi.core.rows import digest_of_records
from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS
from cefi.methods.common.copies import counted
from cefi.protocol.messages import Tensors

STAND_INS, FEWEST_STAND_INS, MOST_STAND_INS = 3000, 30, 400  # in all, and of one class
FEWEST_COMPARED = 10  # rows, by which a column's units are judged


class TableOwner:
    """Serves one fit.

    Args:
        inputs: the member's own rows, or None.
        labels: `[N]`, the numbers of their classes. Rows without labels are all of one class.
        model: None stands for one that reads every column.
        whole: the same rows, with any columns that the model does not take.

    Attributes:
        summary: what `make_up` has released, if anything.
    """

    def __init__(
        self,
        inputs: Any,
        labels: Array | None,
        secret: bytes,
        model: AdaptedModel | None = None,
        whole: Any = None,
    ) -> None:
        self.inputs, self.secret, self.model = inputs, secret, model
        self.table, self._whole = columns.table_of(inputs), inputs if whole is None else whole
        size = 0 if self.table is None else len(self.table)
        self.labels = np.zeros(size, int) if labels is None else labels
        self.summary: Summary | None = None
        self._sent: Tensors = {}
        self._pooled = pd.DataFrame()
        self.has_adopted = self._knows_only_own_words = False

    @property
    def own(self) -> pd.DataFrame:
        if self.table is None:
            raise CefiError(
                "without a shared set, the data must be a frame or a dense table of at most "
                f"{MOST_COLUMNS:,} columns. Give unlabelled samples that every device may read."
            )
        return self.table

    @property
    def names(self) -> list[str]:
        return list(map(str, self.own))

    @cached_property
    def persons(self) -> Persons:
        whole = columns.table_of(self._whole)
        return Persons(self.own if whole is None else whole)

    def are_many_persons(self, rows: Array) -> bool:
        return self.table is None or self.persons.are_many(rows)

    @cached_property
    def usable(self) -> list[str]:
        """The columns that its model reads, less those that name a person."""
        has_model = self.model is not None and self.model.has_model
        read = read_columns(self.own, self._run) if has_model else self.names
        return [name for name in read if name not in self.persons.columns]

    def _run(self, table: pd.DataFrame) -> tuple[Array, Array]:
        assert self.model
        try:
            batch = columns.held_as(table, self.inputs)
        except TypeError as error:  # a tensor holds no words
            raise calls.ModelError(str(error)) from error
        found, scores = self.model.run(batch)
        logits = self.model.as_logits(scores, len(table)).numpy()
        try:
            return calls.as_rows(found, len(table), "the head").numpy(), logits
        except CefiError:
            cells = pd.DataFrame(frames.as_pandas(found)).astype(str)
            return cells.apply(lambda values: values.factorize()[0]).to_numpy(), logits

    def make_up(self, most: int, noise: float) -> Tensors:
        """Gives at most so many rows, and no more than it has records."""
        if self.inputs is None or not self.usable:
            return {}
        table = pd.DataFrame({name: coded(self.own[name]) for name in self.usable})
        rows = self._counted(table)
        if not len(rows):
            return {}
        self._classes, classes = np.unique(self.labels[rows], return_inverse=True)
        summary = Summary(
            table.iloc[rows], classes, lambda k: self.persons.are_many(rows[k]), noise, self.secret
        )
        if not summary.marginals:
            return {}
        self.summary, made = summary, summary.rows(min(most, len(rows)))
        names = self.names if frames.are_numbered(self.names) else list(map(str, made))
        kinds = {name: kind_of(self.own[name]) if name in made else "numbers" for name in names}
        self._sent = Part(made.reindex(columns=names), kinds).tensors()
        return self._sent

    def _counted(self, table: pd.DataFrame) -> Array:
        """The rows that are no copies, of the classes that enough persons are of."""
        numbers = table.apply(lambda v: v.factorize(sort=True)[0] if v.dtype == object else v)
        features = numbers.fillna(numbers.median()).fillna(0).to_numpy(float)
        digests = [hashlib.sha256(row.tobytes()).digest() for row in numbers.to_numpy(float)]
        rows = counted(features, self.labels, digests)
        labels = self.labels[rows]
        told = [c for c in np.unique(labels) if self.persons.are_many(rows[labels == c])]
        kept: Array = rows[np.isin(labels, told)]
        return kept

    def digest(self) -> bytes:
        """Gives a digest of its records, whatever their order."""
        return digest_of_records(batches.digests(self._whole), self.labels.tolist())

    def stand_ins(self, width: int) -> tuple[Any, Array, Array]:
        """Gives made-up inputs, their labels, and how many records each of `width` classes has."""
        counts = np.zeros(width)
        if not self.summary:
            return None, np.zeros(0, int), counts
        counts[self._classes] = self.summary.counts
        each = np.clip(STAND_INS // len(self._classes), FEWEST_STAND_INS, MOST_STAND_INS)
        table, classes = self.summary.stand_ins(int(each))
        # A column of which it tells nothing is the same in all its classes.
        places = np.arange(len(table)) // len(self._classes) % len(self._pooled)
        untold = self._pooled.drop(columns=list(table), errors="ignore").iloc[places]
        table = pd.concat([table, untold.reset_index(drop=True)], axis=1)
        return self._as_inputs(table), self._classes[classes], counts

    def adopt(self, sent: Sequence[Tensors], names: Sequence[str] | None = None) -> Any:
        """Gives all the sites' rows as its shared set. `names` are its model's columns."""
        parts = [Part.of(tensors) for tensors in sent]
        if sum(len(part.table) for part in parts) < 2:
            raise CefiError(
                f"without a shared set, some device needs data of at least {FEWEST_RECORDS} rows "
                "of one class, which are of different persons and no copies"
            )
        own_names = [] if self.inputs is None else [self.names]
        check_widths([*(list(part.kinds) for part in parts), *own_names])
        union, self.has_adopted = Union(parts), True
        if self.inputs is None:
            assert self.model
            return shared_set_without_data(union, self.model, names)
        site = next((k for k, tensors in enumerate(sent) if _is_same(tensors, self._sent)), None)
        pooled = union.seen_from(site)
        alike = [
            name
            for name in self.usable
            if name in pooled
            and (union.kinds[name] == kind_of(self.own[name]) or self._is_apart(union, site, name))
        ]
        self._pooled = pooled[alike]
        others = (part.table for k, part in enumerate(parts) if k != site)
        if len(parts) > (site is not None) and not {*alike} & {n for t in others for n in t}:
            self._warn("has no column in common with its peers, so it can gain little from them")
        if site is None:  # it has sent nothing, so its real rows may decide
            self._pooled = self._pooled.assign(**dict(self._matched(self._pooled)))
        else:
            self._warn_of(union.differences[site].findings)
        return self._as_inputs(self._pooled)

    @staticmethod
    def _is_apart(union: Union, site: int | None, name: str) -> bool:
        return site is not None and name in union.differences[site].apart

    def with_own_words(self) -> Any:
        """The shared set again, for a model that fails on a category that it has not seen."""
        self._knows_only_own_words = True
        return self._as_inputs(self._pooled)

    def _as_inputs(self, table: pd.DataFrame) -> Any:
        made = {
            name: typed(table[name], own) if name in table else blank(own, len(table))
            for name, own in self.own.items()
        }
        if self._knows_only_own_words:
            made = {name: _known(values, self.own[name]) for name, values in made.items()}
        return columns.held_as(pd.DataFrame(made), self.inputs)

    def in_own_units(self, shared: Any, may_convert: bool) -> Any:
        """Compares its rows with a given shared set, and converts the columns that differ."""
        table = None if self.table is None else columns.table_of(shared)
        if table is None or len(table) < FEWEST_COMPARED:
            return shared
        common = table.columns.intersection(self.names, sort=False)
        doubtful = common.difference(units.plainly_alike(self.own, table), sort=False)
        names = [name for name in doubtful if kind_of(table[name]) == kind_of(self.own[name])]
        found = pd.DataFrame({name: coded(table[name]) for name in names})
        changed = dict(self._matched(found, may_convert))
        if not (changed and may_convert):
            return shared
        for name, values in changed.items():
            table[name] = typed(values, self.own[name])
        return columns.held_as(table, shared)

    def _matched(self, others: pd.DataFrame, converts: bool = True) -> Iterator[tuple[str, Column]]:
        """Yields those coded columns that differ from its real rows', as it would hold them."""
        findings = []
        for name in map(str, others):
            own, theirs = coded(self.own[name]).dropna(), others[name]
            if min(len(own), theirs.count()) < FEWEST_COMPARED:
                continue
            if kind_of(self.own[name]) == "numbers":
                here, there = Scale.of(own.to_numpy()), Scale.of(theirs.dropna().to_numpy())
                if here.differs_from(there) and name in self.usable:
                    findings.append(units.in_other_units(name, here, there))
                    yield name, units.converted(theirs, there, here.rounded())
            elif theirs.dtype == object and units.is_spelt_otherwise(own, [theirs.dropna()]):
                told = [c for c in own.unique() if self.are_many_persons(own.index[own == c])]
                if told and name in self.usable:
                    findings.append(units.in_other_words(name))
                    lots = np.random.default_rng(0).choice(sorted(told), len(theirs))
                    yield name, pd.Series(lots, name=name, dtype=object)
        self._warn_of(findings, converts)

    def _warn_of(self, findings: list[str], converts: bool = True) -> None:
        if not findings:
            return
        more = f"; and {len(findings) - 10} more" if len(findings) > 10 else ""
        remedy = (
            "This fit matches such numbers by their spread, and learns nothing from peers about "
            "such words. "
        )
        self._warn(
            f"seems to keep columns in other units or words than its peers: "
            f"{'; '.join(findings[:10])}{more}. {remedy * converts}Agree on one form."
        )

    def _warn(self, text: str) -> None:
        warnings.warn(f"{self.model or 'a device'} {text}", CefiWarning, stacklevel=1)


def _is_same(first: Tensors, second: Tensors) -> bool:
    return first.keys() == second.keys() and all(
        torch.equal(first[name].cpu().nan_to_num(), second[name].nan_to_num()) for name in first
    )


def _known(values: Column, own: Column) -> Column:
    """Its commonest value stands in for those that only other sites have."""
    if own.isna().all() or (kind_of(own) != "words" and own.nunique() > 2 * FEWEST_RECORDS):
        return values
    words = values.astype(object)
    return words.where(words.isin(list(own.unique())), own.value_counts().index[0]).astype(
        own.dtype
    )
