"""Ours beside the paper's, for every published number that a suite ran."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cefi.bench.report import published
from cefi.bench.report.analyses import TRAFFIC, is_of_cefi, traffic_of
from cefi.bench.report.choices import chosen
from cefi.bench.report.figure import INTERVALS, Plot, legend
from cefi.bench.report.palette import HUES, MARKERS
from cefi.bench.report.statistics import Estimate, by_seed, gains, gains_by_seed, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import all_marks, describe, is_toy, name, number
from cefi.bench.results.reader import CELL, Results, groups
from cefi.core.registry import PAPER_RULES

CLOSE, CLOSE_SHARE = 0.03, 0.1  # in accuracy; and for Table V, as a share of the paper's number
QUANTITIES = [*PAPER_RULES, "gain"]
SIDE_BY_SIDE = 6.5  # inches


@dataclass(frozen=True)
class Comparison:
    key: dict[str, Any]
    quantity: str
    ours: Estimate
    theirs: published.Published
    spread: float | None  # as the paper's table has it
    seeds: int
    marks: str

    @property
    def votes(self) -> bool:
        """A subset of the data, or a rehearsal, says nothing of the paper."""
        return not is_toy(self.marks)

    @property
    def is_test(self) -> bool:
        """Not where a gain of zero would be close too."""
        return self.quantity != "gain" or abs(self.theirs.value) > CLOSE

    @property
    def verdict(self) -> str:
        if not self.votes:
            return "no vote"
        return "miss" if self.is_miss else "close" if self.is_test else "no test"

    @property
    def is_cost(self) -> bool:
        return self.quantity in TRAFFIC

    @property
    def gap(self) -> float:
        return (self.ours.mean - self.theirs.value) / (self.theirs.value if self.is_cost else 1)

    @property
    def is_miss(self) -> bool:
        return abs(self.gap) > (CLOSE_SHARE if self.is_cost else CLOSE)

    @property
    def cell(self) -> str:
        return describe(self.key)


def _found(results: Results) -> Iterator[Comparison]:
    for key, rows in groups(results.metrics[results.metrics["ablation"] == ""], CELL):
        for quantity in QUANTITIES:
            if not (theirs := published.lookup(key, quantity)):
                continue
            is_gain = quantity == "gain"
            ours = select(rows, "cefi", "" if is_gain else quantity)
            values = gains_by_seed(ours, select(rows, "solo")) if is_gain else by_seed(ours)
            if len(values):
                marks = all_marks(ours["marks"])
                by_origin = ours.groupby("origin")["accuracy"].mean()
                spread = (gains(ours, select(rows, "solo")) if is_gain else by_origin).std()
                mean = Estimate.of(values)
                yield Comparison(key, quantity, mean, theirs, spread, len(values), marks)
    costs = defaultdict(list)
    for one in filter(is_of_cefi, results.analysed("traffic")):
        costs[tuple(one[column] for column in CELL)].append(one)
    for seeds in costs.values():
        one, same = seeds[0], list(map(traffic_of, seeds))
        for quantity in same[0].keys() & TRAFFIC.keys():
            if theirs := published.lookup(one, quantity):
                cost = Estimate.of(result[quantity] for result in same)
                yield Comparison(one, quantity, cost, theirs, None, len(same), one["marks"])


def comparisons(results: Results) -> list[Comparison]:
    return nearest_of(_found(results))


def nearest_of(found: Iterable[Comparison]) -> list[Comparison]:
    """One for each number, in the paper's order: from the cell with the fewest marks.

    The most seeds break a tie. How close a cell comes plays no part.
    """
    nearest: dict[published.Published, Comparison] = {}
    for one in sorted(
        found, key=lambda c: (not c.votes, c.marks.count(";") + bool(c.marks), -c.seeds)
    ):
        nearest.setdefault(one.theirs, one)
    return sorted(nearest.values(), key=lambda one: one.theirs.place)


def table(found: list[Comparison]) -> Table:
    listed = Table(
        "reproduction-numbers",
        "Every published number that was run",
        f"A miss is over {CLOSE} from the paper's accuracy, or over {CLOSE_SHARE:.0%} from its "
        "cost. ± is a 95% t-interval over seeds. A number that several cells ran is taken from "
        "the one with the fewest marks. A subset has no vote, and where a gain of zero would be "
        "close too, the number is no test.",
        ["Cell", "Table", "Quantity", "Verdict", "Ours", "Paper", "Difference", "Seeds"],
    )
    for one in found:
        if one.is_cost:
            title, show = TRAFFIC[one.quantity]
            numbers = [show(one.ours.mean), show(one.theirs.value), f"{one.gap:+.0%}"]
        else:
            title = one.quantity
            numbers = [one.ours.text(), number(one.theirs.value), number(one.gap, "+")]
        about = [listed.marked(one.cell, [one.marks]), f"Table {one.theirs.table}", title]
        listed.rows.append([*about, one.verdict, *numbers, str(one.seeds)])
    return listed


def plot(found: list[Comparison]) -> list[Plot]:
    if not (found := [one for one in found if one.votes]):
        return []
    scores, costs = ([one for one in found if one.is_cost == kind] for kind in (False, True))
    misses = [one for one in scores if one.is_miss]
    figure, grid = _layout(len(scores), len({one.cell for one in misses}), len(costs))
    datasets = dict.fromkeys(one.key["dataset"] for one in found)
    hues = dict(zip(datasets, cycle(HUES)))
    if scores:
        _against(grid["scores"], scores, hues)
    if misses:
        _gaps(grid["misses"], misses, hues, [one.cell for one in misses], CLOSE)
        grid["misses"].set(title="The misses", xlabel="ours − the paper's")
    if costs:
        _gaps(grid["costs"], costs, hues, [TRAFFIC[c.quantity][0] for c in costs], CLOSE_SHARE)
        grid["costs"].set(title="Table V", xlabel="ours against the paper's")
        grid["costs"].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    keys: dict[str, Artist] = {name(d): Line2D([], [], color=h, lw=5) for d, h in hues.items()}
    for one in sorted(scores, key=lambda one: QUANTITIES.index(one.quantity)):
        keys[one.quantity] = Line2D([], [], color="grey", linestyle="", marker=_marker(one))
    if any(one.marks for one in found):
        keys["marked cell"] = Line2D([], [], color="grey", linestyle="", marker="o", mfc="none")
    legend(figure, keys, below=True)
    caption = (
        "A point for each number of Tables II to V that was run: CE-FI's accuracy under a rule, "
        f"its gain over Solo, or its cost. The grey band is within {CLOSE}, or for a cost "
        f"{CLOSE_SHARE:.0%}. A hollow point is from a marked cell." + INTERVALS
    )
    marks = [one.marks for one in found]
    return [Plot("reproduction", "Ours against the paper's", caption, figure, marks)]


def _is_narrow() -> bool:
    return (chosen().width or SIDE_BY_SIDE) < SIDE_BY_SIDE


def _layout(scores: int, missed_cells: int, costs: int) -> tuple[Figure, dict[str, Axes]]:
    width, counts = chosen().width or 7.4, {"misses": missed_cells, "costs": costs}
    row = 0.33 if _is_narrow() else 0.19
    heights = {panel: 0.7 + row * rows for panel, rows in counts.items() if rows}
    mosaic: Any = [["scores", panel] for panel in heights]
    if scores and heights and not _is_narrow():
        height, ratios = max(3.6, sum(heights.values())), {"width_ratios": [1.5, 1]}
    else:
        heights = ({"scores": min(width, 3.6)} if scores else {}) | heights
        mosaic, height, ratios = [[panel] for panel in heights], sum(heights.values()), {}
    figure = Figure((width, height), layout="constrained")
    spec = {**ratios, "height_ratios": [tall - 0.5 for tall in heights.values()]}
    return figure, figure.subplot_mosaic(mosaic, gridspec_kw=spec)


def _marker(one: Comparison) -> str:
    return "o" if one.is_cost else MARKERS[QUANTITIES.index(one.quantity)]


def _point(one: Comparison, hues: dict[str, str]) -> dict[str, Any]:
    hue = hues[one.key["dataset"]]
    fill = {"mfc": "none" if one.marks else hue, "mec": hue, "mew": 0.9, "markersize": 4.5}
    return {"marker": _marker(one), "color": hue, "elinewidth": 0.5, **fill}


def _against(axes: Axes, scores: list[Comparison], hues: dict[str, str]) -> None:
    for one in scores:
        axes.errorbar(one.theirs.value, one.ours.mean, one.ours.half_width, **_point(one, hues))
    values = [value for one in scores for value in (one.theirs.value, one.ours.mean)]
    ends = [min(values) - 2 * CLOSE, max(values) + 2 * CLOSE]
    band = [[end + sign * CLOSE for end in ends] for sign in (-1, 1)]
    axes.fill_between(ends, band[0], band[1], color="0.88", linewidth=0, zorder=0)
    axes.set(xlim=ends, ylim=ends, xlabel="the paper's", ylabel="ours")
    axes.set(title="Accuracies and gains")


def _gaps(
    axes: Axes, shown: list[Comparison], hues: dict[str, str], labels: list[str], close: float
) -> None:
    rows = list(dict.fromkeys(labels))
    for one, label in zip(shown, labels, strict=True):
        axes.errorbar(one.gap, rows.index(label), **_point(one, hues))
    axes.axvspan(-close, close, color="0.88", linewidth=0, zorder=0)
    names = [textwrap.fill(row, 20) for row in rows] if _is_narrow() else rows
    axes.set_yticks(range(len(rows)), names, fontsize=7.5)
    axes.set(ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.margins(x=0.08)
