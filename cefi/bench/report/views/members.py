"""Results as a member sees them: its own rows beside everybody's."""

from collections.abc import Iterator

import pandas as pd

from cefi.bench.report import entries
from cefi.bench.report.choices import Choices
from cefi.bench.report.entries import BOLD, FURTHER_METRICS, OWN_AND_ALL, PAIRED
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import VARIANTS, MethodNames
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.statistics import Scores, gains, leaders, select
from cefi.bench.report.table import Entry, Number, Place, Table, Text, Unit
from cefi.bench.report.views.summary import named_cells
from cefi.bench.report.wording import describe, rule_name
from cefi.bench.results.reader import CELL, groups
from cefi.methods.catalogue import DEFAULT

HARM = 0.01  # an origin that loses more is below Solo
SIDES = {"Own": "own", "All": "accuracy"}


def _lines(cell: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yields each method that ran in a cell, and its variant, with their rows."""
    for method, own in cell.groupby("method", sort=False):
        for variant in VARIANTS:
            if variant in set(own["ablation"]):
                rows = select(own, str(method), "", variant)
                if len(rows):
                    yield str(method), variant, rows


def _sides(rows: pd.DataFrame) -> dict[str, Scores]:
    return {side: Scores.of(rows, metric) for side, metric in SIDES.items()}


def members(metrics: pd.DataFrame, choices: Choices, names: MethodNames) -> Table:
    """Makes the table of every method in every cell that scores a member's own rows."""
    solo, default = names.label("solo"), names.label(DEFAULT)
    table = Table(
        "members",
        "Every method, on a member's own rows and on everybody's",
        f"{OWN_AND_ALL} {PAIRED} {BOLD} Worst is the lowest gain on own rows that any origin has, "
        f"as the mean over seeds. Below counts the origins, over all seeds, that lose over {HARM} "
        f"there. The last column says where a method leads {default} outside the interval.",
        [
            *("Cell", "Method", "Own", f"Own − {solo}", "All", f"All − {solo}", "Worst"),
            *(f"Below {solo}", "Balanced", *FURTHER_METRICS, "Leads the default"),
        ],
        naming=2,
    )
    for _, name, cell in named_cells(metrics[metrics["own"].notna()], choices, list(VARIANTS)):
        _add_cell(table, name, cell, names)
    return table.without_empty_columns()


def _add_cell(table: Table, name: Text, cell: pd.DataFrame, names: MethodNames) -> None:
    alone, usual = _sides(select(cell, "solo")), _sides(select(cell, DEFAULT))
    rivals: dict[str, dict[Place, Scores]] = {side: {} for side in SIDES}
    for method, variant, rows in _lines(cell):
        label, ours = names.label(method, variant), _sides(rows)
        if method == "cefi":  # which the table for choosing a method has under its best rule
            label += f" ({rule_name(rows['rule'].iloc[0])})"
        row: list[Entry] = [name, Text(label, Marks.of(rows).beyond(name.marks))]
        ahead = []
        for side, scores in ours.items():
            if names.competes(method):
                rivals[side][len(table.rows), len(row)] = scores
            over_solo = None if method == "solo" else scores.lead_over(alone[side])
            row += [Number(scores.mean), entries.gain(over_solo)]
            over_default = scores.lead_over(usual[side])
            if over_default and over_default.is_above_zero:
                ahead.append(side.lower())
        table.add(
            *row,
            *([None, None] if method == "solo" else _harm(ours["Own"], alone["Own"])),
            *(entries.mean(rows, m) for m in ("balanced_accuracy", *FURTHER_METRICS.values())),
            "on both" if len(ahead) > 1 else "".join(ahead),
        )
    for scores_by_place in rivals.values():
        table.set_leaders(leaders(scores_by_place))


def _harm(ours: Scores, alone: Scores) -> list[Number | None]:
    """Gives the worst origin's gain, and the count of origins that lose."""
    own = ours.gains_over(alone)
    if own.empty:
        return [None, None]
    worst, below = own.groupby("seed").min().mean(), (own < -HARM).sum()
    return [Number(float(worst), Unit.GAIN), Number(int(below), Unit.COUNT, out_of=len(own))]


def trade_off(metrics: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    """Draws each member's gain on its own rows against its gain over all."""
    metrics, names = metrics[(metrics["ablation"] == "") & metrics["own"].notna()], canvas.names
    cells = [
        (key, cell)
        for key, cell in groups(metrics, CELL)
        if cell["method"].nunique() > 1 and len(select(cell, "solo"))
    ]
    if not cells:
        return []
    figure, grid = canvas.panels(len(cells), 3.4, 3.2, 3)
    for axes, (key, cell) in zip(grid, cells, strict=True):
        solo = select(cell, "solo")
        for method, _, rows in _lines(cell[cell["method"] != "solo"]):
            points = [gains(rows, solo, metric) for metric in ("accuracy", "own")]
            if key["partition"] == "natural":
                points = [gain.groupby("origin").mean() for gain in points]
            style = canvas.style(rows)
            style.update(label=names.label(method), zorder=3 if method == DEFAULT else 2)
            axes.scatter(points[0], points[1], 14, marker=names.marker(method), **style)
        for line in (axes.axhline, axes.axvline):
            line(0, color="black", linewidth=0.8)
        axes.set(xlabel="gain over all rows", ylabel="gain on own rows")
        canvas.set_title(axes, describe(key), 40)
    canvas.legend(figure)
    caption = (
        f"Gains over {names.label('solo')}. A point is one origin in one seed, or a real site's "
        "mean over the seeds. Below the line, a member pays for joining on its own rows. "
        + OWN_AND_ALL
    )
    title = "What each member gains at home, and over all"
    return [Plot("own-against-all", title, caption, figure, Marks.of(metrics))]
