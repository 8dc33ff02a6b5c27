"""Finds columns that a site keeps in other units or words than its peers, and converts them.

Only gross differences count, such as Fahrenheit for Celsius, or grams for kilograms. Pounds for
kilograms look like heavier patients, and pass.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from cefi.adapters.made_up.columns import Column
from cefi.adapters.made_up.parts import Part, completed
from cefi.core.storage import Array

APART = 6  # times the two spreads together, from one middle to the other
FACTOR, ALIKE = 10, 3  # by which size and spread both differ, and by which those two factors may
COMMON = 0.1  # the share of the rows from which a word is missed where it is absent
QUANTILES, NORMAL_RANGE = [0.1, 0.5, 0.9], 2.56  # the deviations between the outer two


@dataclass(frozen=True)
class Scale:
    """Where a column's numbers lie. Each field is one number, or an array of several sites'."""

    middle: Array
    spread: Array
    size: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """Along the first axis."""
        low, middle, high = np.quantile(values, QUANTILES, axis=0)
        return cls(middle, (high - low) / NORMAL_RANGE, np.median(np.abs(values), axis=0))

    def differs_from(self, other: "Scale") -> Array:
        """A column that is mostly one value tells nothing of its units."""
        is_apart = np.abs(self.middle - other.middle) > APART * (self.spread + other.spread)
        with np.errstate(divide="ignore", invalid="ignore"):
            spreads, sizes = np.log(self.spread / other.spread), np.log(self.size / other.size)
            is_scaled = np.minimum(np.abs(spreads), np.abs(sizes)) > np.log(FACTOR)
            is_scaled &= np.abs(spreads - sizes) < np.log(ALIKE)
        differs: Array = np.isfinite(spreads) & (is_apart | is_scaled)
        return differs

    def rounded(self) -> "Scale":
        """So that it shows no one record."""
        spread = 2 ** (np.round(3 * np.log2(self.spread)) / 3)
        return Scale(np.round(4 * self.middle / spread) * spread / 4, spread, self.size)


def plainly_alike(own: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """Names the columns of plain numbers that agree, in one pass for a table of any width."""
    here, there = (table.select_dtypes([int, float, np.float32]) for table in (own, others))
    names = here.columns.intersection(there.columns, sort=False)
    if names.empty:
        return []
    first, second = (table[names].to_numpy(float, na_value=np.nan) for table in (here, there))
    is_whole = np.isfinite(first).all(0) & np.isfinite(second).all(0)
    differs = Scale.of(first[:, is_whole]).differs_from(Scale.of(second[:, is_whole]))
    return list(names[is_whole][~differs])


def converted(values: Column, source: Scale, target: Scale) -> Column:
    moved = (values - source.middle) * (target.spread / source.spread) + target.middle
    is_positive = values.min() >= 0 and target.middle > 0
    found: Column = moved.clip(lower=float(target.middle) / 100) if is_positive else moved
    return found


def in_other_units(name: str, own: Scale, others: Scale) -> str:
    return f"{name!r} is about {own.middle:.3g} here and {others.middle:.3g} elsewhere"


def in_other_words(name: str) -> str:
    return f"{name!r} holds other values here than elsewhere"


def common_words(codes: Column) -> set[str]:
    shares = codes.value_counts(normalize=True)
    return set(shares.index[shares >= COMMON])


def is_spelt_otherwise(own: Column, others: Sequence[Column]) -> bool:
    """Whether it has a word of its own in place of one that all the others have.

    Beside one other site, a word in common shows that the rest is a real difference.
    """
    theirs = set().union(*(set(codes) for codes in others))
    missed = set.intersection(*map(common_words, others)) - set(own)
    is_telling = len(others) > 1 or not theirs & set(own)
    return bool(is_telling and len(theirs) > 1 and missed and common_words(own) - theirs)


@dataclass
class Differences:
    """How one site's columns differ from the rest's.

    Attributes:
        scales: by column, its own and the others'.
        apart: its columns that cannot be matched with the others' of that name.
        findings: the same in words.
    """

    scales: dict[str, tuple[Scale, Scale]] = field(default_factory=dict)
    apart: set[str] = field(default_factory=set)
    findings: list[str] = field(default_factory=list)


class Union:
    """All the sites' rows as one table, in the units that most of the sites have.

    Attributes:
        kinds: of the table's columns.
        differences: by site.
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.differences = parts, [Differences() for _ in parts]
        self.kinds = {}
        self._scales = [_scales(part) for part in parts]
        holders = defaultdict[str, list[int]](list)
        for site, part in enumerate(parts):
            for name in part.table:
                holders[str(name)].append(site)
        for name, sites in holders.items():
            kinds = [parts[site].kinds[name] for site in sites]
            self.kinds[name] = kind = max(kinds, key=kinds.count)
            alike = [site for site in sites if parts[site].kinds[name] == kind]
            for site in sorted(set(sites) - set(alike)):
                self._set_apart(site, name)
            if len(alike) > 1 and kind == "numbers":
                self._compare_numbers(name, alike)
            elif len(alike) > 1 and kind == "words":
                self._compare_words(name, alike)
        table = pd.concat(map(self._evened, range(len(parts))), ignore_index=True)
        self._table = completed(table).sample(frac=1, random_state=0, ignore_index=True)

    def _set_apart(self, site: int, name: str) -> None:
        self.differences[site].apart.add(name)
        self.differences[site].findings.append(in_other_words(name))

    def _compare_words(self, name: str, sites: list[int]) -> None:
        columns = {site: self.parts[site].table[name] for site in sites}
        for site, own in columns.items():
            if is_spelt_otherwise(own, [codes for k, codes in columns.items() if k != site]):
                self._set_apart(site, name)

    def _compare_numbers(self, name: str, sites: list[int]) -> None:
        scales = np.array([self._scales[site][name] for site in sites]).T
        differ = Scale(*scales[:, :, None]).differs_from(Scale(*scales[:, None]))
        if not differ.any():
            return
        agreeing = np.where(scales[1] > 0, (~differ).sum(1), 0)
        rows = [len(self.parts[site].table) for site in sites]
        usual = np.lexsort(np.array([rows, agreeing]))[-1]
        theirs = Scale(*scales[:, usual])
        for odd in np.flatnonzero(differ[usual]):
            own, differences = Scale(*scales[:, odd]), self.differences[sites[odd]]
            differences.scales[name] = own, theirs
            differences.findings.append(in_other_units(name, own, theirs))
            if len(sites) == 2:  # either may be the odd one
                self.differences[sites[usual]].findings.append(in_other_units(name, theirs, own))

    def _evened(self, site: int) -> pd.DataFrame:
        table, differences = self.parts[site].table.copy(), self.differences[site]
        for name, (own, theirs) in differences.scales.items():
            table[name] = converted(table[name], own, theirs)
        return table.rename(columns={name: f"{name}\0{site}" for name in differences.apart})

    def seen_from(self, site: int | None) -> pd.DataFrame:
        """In that site's units and words; with None, in the usual ones."""
        table = self._table.copy()
        differences = Differences() if site is None else self.differences[site]
        for name, (own, theirs) in differences.scales.items():
            table[name] = converted(table[name], theirs, own)
        for name in differences.apart:
            table[name] = table[f"{name}\0{site}"]
        return table[[name for name in self.kinds if name in table]]


def _scales(part: Part) -> dict[str, Array]:
    """The three fields of each `Scale`, by column."""
    names = [str(name) for name in part.table if part.kinds[str(name)] == "numbers"]
    scale = Scale.of(part.table[names].to_numpy(float))
    return dict(zip(names, np.array([scale.middle, scale.spread, scale.size]).T, strict=True))
