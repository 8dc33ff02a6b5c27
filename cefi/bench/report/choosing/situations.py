"""The situations in which methods are compared: real sites, frozen encoders, and from scratch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from cefi.bench.plan.job import slug
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import ALONE, VARIANTS, MethodNames
from cefi.bench.report.source import Source
from cefi.bench.report.statistics import Estimate, Scores, best_rule, commonest_shares, select
from cefi.bench.report.table import row_id
from cefi.bench.report.wording import SITES, describe, sites_of
from cefi.bench.results.reader import CELL, joined_cells
from cefi.methods.catalogue import DEFAULT, SPECS

REAL_SITES, FROZEN, SCRATCH = "Real sites", "Frozen encoders", "Trained from scratch"
FROZEN_AT_SITES = "Frozen encoders at real sites"  # apart, since not every method runs there
SIDES = {"own": "own", "all": "accuracy"}  # the two metrics, by their words
UNUSUAL = "split.shared_without|split.held_out_site|partition.bad_peers"  # marks of special cells
MOST_APART = 6  # cells of real sites, each of which is shown by itself


class Line(NamedTuple):
    """A method, or a variant that stands beside the methods."""

    method: str
    variant: str = ""

    @property
    def is_alone(self) -> bool:
        """Whether it is a method's variant without peers, which sends nothing."""
        return self.variant == ALONE

    def label(self, names: MethodNames) -> str:
        is_default = self == (DEFAULT, "")
        return f"{names.label(DEFAULT)}, the default" if is_default else names.label(*self)


SOLO, USUAL = Line("solo"), Line(DEFAULT)


@dataclass(eq=False)
class Cell:
    """One cell's rows, and the suite that they come from."""

    source: Source
    key: dict[str, Any]
    rows: pd.DataFrame
    _picked: dict[Line, pd.DataFrame] = field(default_factory=dict)

    @property
    def breadth(self) -> tuple[int, int]:
        return self.rows["method"].nunique(), self.seeds

    @property
    def seeds(self) -> int:
        return self.rows["seed"].nunique()

    @cached_property
    def unbeaten_guess(self) -> float | None:
        """The accuracy of always naming the commonest class, if Solo's is no higher."""
        shares = commonest_shares(self.source.results.label_counts)
        share = shares.get(tuple(self.key[column] for column in CELL), 0)
        return float(share) if share >= self.rows_of(SOLO)["accuracy"].mean() else None

    @cached_property
    def marks(self) -> Marks:
        return Marks.of_cell(self.rows)

    def is_like(self, other: "Cell") -> bool:
        same = (set(self.rows[column]) == set(other.rows[column]) for column in ("method", "seed"))
        return self.source is other.source and all(same)

    def rows_of(self, line: Line) -> pd.DataFrame:
        """Picks a line's rows. The paper's method has its best rule."""
        if line not in self._picked:
            best = best_rule(self.rows) if line == ("cefi", "") else self.rows[:0]
            usual = select(self.rows, line.method, "", line.variant)
            self._picked[line] = best if len(best) else usual
        return self._picked[line]


@dataclass(eq=False)
class Situation:
    """Cells over which each method is averaged, all counting alike.

    Attributes:
        evidence: the slug of the table that has each cell's rows.
        place: for one cell out of a larger situation, its place there.
    """

    name: str
    cells: list[Cell]
    evidence: str
    place: int | None = None
    _scores: dict[tuple[Line, str], Scores | None] = field(default_factory=dict)

    def parts(self) -> list["Situation"]:
        """Makes a situation of each cell, unless there is only one."""
        if len(self.cells) == 1:
            return [self]
        has_kinds = self.is_real and all(cell.key["dataset"] in SITES for cell in self.cells)
        names = self.cell_names(sites_of if has_kinds else describe)
        named = enumerate(zip(names, self.cells, strict=True), 1)
        return [Situation(name, [cell], self.evidence, place) for place, (name, cell) in named]

    def cell_names(self, naming: Callable[[Mapping[str, Any]], str] = describe) -> list[str]:
        """Names the cells. One that is called as an earlier one is has more of its key added."""
        names: list[str] = []
        for key in (cell.key for cell in self.cells):
            experiment = key["experiment"].replace("_", " ")
            ways = [naming(key), f"{naming(key)} ({experiment})", f"{describe(key)} ({experiment})"]
            names.append(next((name for name in ways if name not in names), ways[-1]))
        return names

    @property
    def is_real(self) -> bool:
        return bool(self.cells[0].key["partition"] == "natural")

    def has(self, metric: str) -> bool:
        return any(cell.rows[metric].notna().any() for cell in self.cells)

    def ran(self, line: Line) -> bool:
        return all(len(cell.rows_of(line)) for cell in self.cells)

    def scores(self, line: Line, metric: str) -> Scores | None:
        """Gives a line's scores, or None unless it has them in every cell."""
        if (line, metric) not in self._scores:
            parts = [Scores.of(cell.rows_of(line), metric) for cell in self.cells]
            whole = None
            if all(map(len, parts)):
                whole = parts[0] if len(parts) == 1 else Scores.over_cells(parts)
            self._scores[line, metric] = whole
        return self._scores[line, metric]

    def gain(self, line: Line, metric: str) -> Estimate | None:
        """Estimates a line's gain over Solo."""
        ours, alone = self.scores(line, metric), self.scores(SOLO, metric)
        return ours.lead_over(alone) if ours and alone else None

    def mean(self, line: Line, column: str) -> float | None:
        """Averages a column over each cell and then over the cells, if all of them have it."""
        means = pd.Series([cell.rows_of(line)[column].mean() for cell in self.cells], dtype=float)
        return None if means.isna().any() else float(means.mean())

    def marks(self, line: Line | None = None) -> Marks:
        """Gives a line's marks, or with no line those of the cells themselves."""
        if line is None:
            return Marks.joined(cell.marks for cell in self.cells)
        return Marks.joined(Marks.of(cell.rows_of(line)) for cell in self.cells)

    def anchor(self, line: Line) -> str:
        """Names a line's row in the table of evidence."""
        return "-".join(filter(None, [slug(line.method), line.variant, str(self.place or "")]))

    def link(self, line: Line) -> str:
        return f"#{row_id(self.evidence, self.anchor(line))}"


def situations_of(sources: Sequence[Source]) -> list[Situation]:
    """Finds for each situation the cells with the most methods and seeds. No score plays a part."""
    found: dict[str, list[Cell]] = {REAL_SITES: [], FROZEN_AT_SITES: [], FROZEN: [], SCRATCH: []}
    for source in sources:
        metrics = source.results.metrics
        is_usual = metrics["shared_set"] == metrics["dataset"]
        is_usual &= ~metrics["marks"].str.contains(UNUSUAL)
        usual = metrics[is_usual & metrics["ablation"].isin(VARIANTS)]
        for key, rows in joined_cells(usual, must_agree=False):
            is_frozen = key["encoders"] in source.results.frozen
            if key["partition"] == "natural":
                kind = FROZEN_AT_SITES if is_frozen else REAL_SITES
            else:
                kind = FROZEN if is_frozen else SCRATCH
            found[kind].append(Cell(source, key, rows))
    situations = []
    for name, cells in found.items():
        if cells:
            broadest = max(cells, key=lambda cell: cell.breadth)
            alike = [cell for cell in cells if cell.is_like(broadest)]
            situations.append(Situation(name, alike, f"evidence-{slug(name).lower()}"))
    return situations


def with_sites_apart(situations: Sequence[Situation]) -> list[Situation]:
    """Splits real sites by data set, since one of them can make up nearly all of a mean gain."""
    found = []
    for one in situations:
        key = one.cells[0].key
        if not one.is_real or len(one.cells) > MOST_APART:
            found.append(one)
        elif len(one.cells) == 1 and key["dataset"] in SITES:
            found.append(replace(one, name=sites_of(key)))
        else:
            found += one.parts()
    return found


def lines_of(cells: Sequence[Cell], names: MethodNames) -> list[Line]:
    """Lists what ran in any of the cells. A reference that shares inputs is no choice to make."""
    pairs = (cell.rows[["method", "ablation"]].drop_duplicates().to_numpy() for cell in cells)
    ran = dict.fromkeys(Line(*pair) for own in pairs for pair in own)
    order = dict.fromkeys([*names.chosen, "solo", DEFAULT, *SPECS, *(line.method for line in ran)])
    lines = (Line(method, variant) for method in order for variant in VARIANTS)
    return [line for line in lines if line in ran and names.spec(line.method).family != "reference"]
