"""Ours beside the paper's, for every published number that a suite ran."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cefi.bench.report.marks import Marks
from cefi.bench.report.paper import published
from cefi.bench.report.paper.costs import COSTS, analyses_of_cefi, costs_of, unit_of
from cefi.bench.report.statistics import Estimate, by_seed, gains, select
from cefi.bench.report.table import Unit
from cefi.bench.report.wording import describe, rule_name
from cefi.bench.results.reader import CELL, Results, groups
from cefi.core.registry import PAPER_RULES

CLOSE, CLOSE_SHARE = 0.03, 0.1  # in accuracy; and for Table V, as a share of the paper's number
QUANTITIES = [*PAPER_RULES, "gain"]
TRIALS = 5  # of each of the paper's gains
# The paper's own runs of ten devices carry this mark too.
HARMLESS_MARKS = {"devices share an encoder"}


@dataclass(frozen=True)
class Comparison:
    """One of the paper's numbers, and ours from the cell `key`.

    Attributes:
        quantity: a rule, for CE-FI's accuracy under it; "gain", over Solo; or one of `COSTS`.
        spread: our standard deviation, taken as the paper's table takes it.
    """

    key: Mapping[str, Any]
    quantity: str
    ours: Estimate
    theirs: published.Published
    spread: float | None
    seeds: int
    marks: Marks

    @property
    def votes(self) -> bool:
        """Whether it counts in the verdict, which a subset or a rehearsal does not."""
        return not self.marks.is_toy

    @property
    def verdict(self) -> str:
        """One of "close", "miss", "no vote", and "no test" where zero would be close too."""
        if not self.votes:
            return "no vote"
        if self.is_miss:
            return "miss"
        return "no test" if self.quantity == "gain" and abs(self.theirs.value) <= CLOSE else "close"

    @property
    def is_tested(self) -> bool:
        return self.verdict in ("close", "miss")

    @property
    def departures(self) -> Marks:
        """Its marks, and any shortfall of trials."""
        if self.quantity != "gain" or self.seeds >= TRIALS:
            return self.marks
        return Marks.joined([self.marks, Marks((f"{self.seeds} of the paper's {TRIALS} trials",))])

    @property
    def is_as_published(self) -> bool:
        return set(self.departures.departures) <= HARMLESS_MARKS

    @property
    def has_like_encoders(self) -> bool:
        """Whether its set-up stands for this number's own, as three ViTs do for three ViTs."""
        return published.encoders_for(self.key["encoders"])[0] == self.theirs.encoders

    @property
    def is_cost(self) -> bool:
        return self.quantity in COSTS

    @property
    def gap(self) -> float:
        return (self.ours.mean - self.theirs.value) / (self.theirs.value if self.is_cost else 1)

    @property
    def is_miss(self) -> bool:
        return abs(self.gap) > (CLOSE_SHARE if self.is_cost else CLOSE)

    @property
    def cell(self) -> str:
        return describe(self.key)

    @property
    def table(self) -> str:
        return f"Table {self.theirs.table}"

    @property
    def title(self) -> str:
        """The name of its quantity."""
        return {**COSTS, "gain": "Gain over Solo"}.get(self.quantity) or rule_name(self.quantity)


def unit_of_quantity(quantity: str) -> Unit:
    if quantity in COSTS:
        return unit_of(quantity)
    return Unit.GAIN if quantity == "gain" else Unit.SCORE


def comparisons(results: Results) -> list[Comparison]:
    """Compares each of the paper's numbers that these results have."""
    return nearest_of([*_scores(results), *_costs(results)])


def nearest_of(found: Iterable[Comparison]) -> list[Comparison]:
    """Keeps one for each number, in the paper's order: that of the cell most like the paper's.

    Its kind of encoders counts first, then the fewest marks, and then the most seeds. How close a
    cell comes plays no part.
    """

    def unlikeness(one: Comparison) -> tuple[bool, bool, int, int]:
        return not one.votes, not one.has_like_encoders, len(one.marks.departures), -one.seeds

    nearest: dict[published.Published, Comparison] = {}
    for one in sorted(found, key=unlikeness):
        nearest.setdefault(one.theirs, one)
    return sorted(nearest.values(), key=lambda one: one.theirs.place)


def _scores(results: Results) -> Iterator[Comparison]:
    for key, rows in groups(results.metrics[results.metrics["ablation"] == ""], CELL):
        for quantity in QUANTITIES:
            theirs = published.lookup(key, quantity)
            if not theirs:
                continue
            if quantity == "gain":
                ours = select(rows, "cefi")
                spread_over = gains(ours, select(rows, "solo"))
                values = spread_over.groupby("seed").mean()
            else:
                ours = select(rows, "cefi", quantity)
                spread_over, values = ours.groupby("origin")["accuracy"].mean(), by_seed(ours)
            if len(values):
                mean, marks = Estimate.of(values), Marks.of(ours)
                yield Comparison(key, quantity, mean, theirs, spread_over.std(), len(values), marks)


def _costs(results: Results) -> Iterator[Comparison]:
    for seeds in analyses_of_cefi(results, "traffic"):
        key, measured = seeds[0], list(map(costs_of, seeds))
        scored = results.metrics[results.metrics["experiment"] == key["experiment"]]
        marks = Marks(Marks.parse([key["marks"]]).departures, Marks.of(scored).commits)
        for quantity in COSTS:
            theirs = published.lookup(key, quantity)
            if theirs and quantity in measured[0]:
                cost = Estimate.of(result[quantity] for result in measured)
                yield Comparison(key, quantity, cost, theirs, None, len(seeds), marks)
