"""The figure of our numbers against the paper's."""

import textwrap
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import HUES, MARKERS
from cefi.bench.report.paper.comparison import CLOSE, CLOSE_SHARE, QUANTITIES, Comparison
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.figure import INTERVALS, Plot
from cefi.bench.report.wording import name

USUAL_WIDTH, SIDE_BY_SIDE = 7.4, 6.5  # inches


def plot(compared: list[Comparison], canvas: Canvas) -> list[Plot]:
    """Draws each number that votes, and names the cells of those that miss."""
    found = [one for one in compared if one.votes]
    if not found:
        return []
    scores, costs = ([one for one in found if one.is_cost == kind] for kind in (False, True))
    misses = [one for one in scores if one.is_miss]
    width = canvas.width or USUAL_WIDTH
    figure, grid = _layout(len(scores), len({one.cell for one in misses}), len(costs), width)
    datasets = dict.fromkeys(one.key["dataset"] for one in found)
    hues = dict(zip(datasets, cycle(HUES)))
    if scores:
        _against(grid["scores"], scores, hues)
    if misses:
        _gaps(grid["misses"], misses, hues, [one.cell for one in misses], CLOSE)
        grid["misses"].set(title="The misses", xlabel="ours − the paper's")
    if costs:
        _gaps(grid["costs"], costs, hues, [c.title for c in costs], CLOSE_SHARE)
        grid["costs"].set(title="Table V", xlabel="ours against the paper's")
        grid["costs"].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    keys: dict[str, Artist] = {name(d): Line2D([], [], color=h, lw=5) for d, h in hues.items()}
    for one in sorted(scores, key=lambda one: QUANTITIES.index(one.quantity)):
        keys[one.title] = Line2D([], [], color="grey", linestyle="", marker=_marker(one))
    if any(one.marks.departures for one in found):
        keys["marked cell"] = Line2D([], [], color="grey", linestyle="", marker="o", mfc="none")
    canvas.legend(figure, keys, below=True)
    caption = (
        "A point for each number of Tables II to V that was run: CE-FI's accuracy under a rule, "
        f"its gain over Solo, or its cost. The grey band is within {CLOSE}, or for a cost "
        f"{CLOSE_SHARE:.0%}. A hollow point is from a marked cell." + INTERVALS
    )
    marks = Marks.joined(one.marks for one in found)
    return [Plot("reproduction", "Ours against the paper's", caption, figure, marks)]


def _layout(
    scores: int, missed_cells: int, costs: int, width: float
) -> tuple[Figure, dict[str, Axes]]:
    is_narrow, counts = width < SIDE_BY_SIDE, {"misses": missed_cells, "costs": costs}
    row = 0.33 if is_narrow else 0.19
    heights = {panel: 0.7 + row * rows for panel, rows in counts.items() if rows}
    mosaic: Any = [["scores", panel] for panel in heights]
    if scores and heights and not is_narrow:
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
    fill = {
        "mfc": "none" if one.marks.departures else hue,
        "mec": hue,
        "mew": 0.9,
        "markersize": 4.5,
    }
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
    is_narrow = axes.figure.bbox.width / axes.figure.dpi < SIDE_BY_SIDE
    names = [textwrap.fill(row, 20) for row in rows] if is_narrow else rows
    axes.set_yticks(range(len(rows)), names, fontsize=7.5)
    axes.set(ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.margins(x=0.08)
