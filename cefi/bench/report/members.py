"""Results as a member sees them: its own rows beside everybody's, and whether it should join."""

from collections.abc import Iterator

import pandas as pd

from cefi.bench.report.figure import Plot, legend, panels, set_title
from cefi.bench.report.palette import Palette
from cefi.bench.report.statistics import BOLD, PAIRED, Estimate, gains, leaders, on, paired, select
from cefi.bench.report.summary_tables import competes, labelled
from cefi.bench.report.table import Table
from cefi.bench.report.wording import describe, name, number
from cefi.bench.results.reader import CELL, groups
from cefi.methods.catalogue import DEFAULT

ADAPTED = "adapted"  # a variant of this name stands beside the methods
HARM = 0.01  # an origin that loses more is below Solo
SIDES = {"Own": "own", "All": "accuracy"}
OWN_AND_ALL = (
    "Own is the accuracy at the origin's own site, or else on test rows that are weighted to its "
    "own mix of classes. All is the accuracy on everybody's test rows."
)


def _lines(cell: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for method in cell["method"].unique():
        for variant in ("", ADAPTED):
            if len(rows := select(cell, method, "", variant)):
                yield method, name(method) + f", {variant}" * bool(variant), rows


def _lead(rows: pd.DataFrame, other: pd.DataFrame, metric: str) -> Estimate | None:
    return paired(on(rows, metric), on(other, metric))


def members(metrics: pd.DataFrame) -> Table:
    solo, default = name("solo"), name(DEFAULT)
    table = Table(
        "members",
        "Every method, on a member's own rows and on everybody's",
        f"{OWN_AND_ALL} {PAIRED}{BOLD} Worst is the lowest gain on own rows that any origin has, "
        f"as the mean over seeds. Below counts the origins, over all seeds, that lose over {HARM} "
        f"there. The last column says where a method leads {default} outside the interval.",
        [
            *("Cell", "Method", *(t for side in SIDES for t in (side, f"{side} − {solo}"))),
            *("Worst", f"Below {solo}", "Balanced", "AUC", "Leads the default"),
        ],
    )
    for _, label, cell in labelled(metrics[metrics["own"].notna()], "accuracy", ("", ADAPTED)):
        alone, usual = select(cell, "solo"), select(cell, DEFAULT)
        rivals: dict[int, pd.DataFrame] = {}
        for index, (method, title, rows) in enumerate(_lines(cell)):
            row = ["" if index else label, table.marked(title, rows["marks"])]
            base = alone[:0] if method == "solo" else alone
            for metric in SIDES.values():
                row += [number(rows[metric].mean()), str(_lead(rows, base, metric) or "")]
            own = gains(on(rows, "own"), on(base, "own"))
            worst, below = own.groupby("seed").min().mean(), (own < -HARM).sum()
            row += [number(worst, "+"), f"{below} of {len(own)}"] if len(own) else ["", ""]
            means = (rows[metric].mean() for metric in ("balanced_accuracy", "auc"))
            row += ["" if pd.isna(mean) else number(mean) for mean in means]
            leads = {side.lower(): _lead(rows, usual, metric) for side, metric in SIDES.items()}
            ahead = [side for side, lead in leads.items() if lead and lead.is_above_zero]
            rivals |= {len(table.rows): rows} if competes(method) else {}
            table.rows.append([*row, "on both" if len(ahead) > 1 else "".join(ahead)])
        for column, metric in zip((2, 4), SIDES.values(), strict=True):
            table.set_best(leaders({(r, column): on(rows, metric) for r, rows in rivals.items()}))
    return table.without_empty_columns()


def trade_off(metrics: pd.DataFrame, palette: Palette) -> list[Plot]:
    metrics = metrics[(metrics["ablation"] == "") & metrics["own"].notna()]
    cells = [(key, cell) for key, cell in groups(metrics, CELL) if cell["method"].nunique() > 1]
    if not (cells := [(key, cell) for key, cell in cells if len(select(cell, "solo"))]):
        return []
    figure, grid = panels(len(cells), 3.4, 3.2, 3)
    for axes, (key, cell) in zip(grid, cells, strict=True):
        solo, together = select(cell, "solo"), [one for one in _lines(cell) if one[0] != "solo"]
        for method, _, rows in together:
            points = [gains(on(rows, m), on(solo, m)) for m in ("accuracy", "own")]
            if key["partition"] == "natural":
                points = [gain.groupby("origin").mean() for gain in points]
            style = palette.style(rows)
            style.update(label=name(method), zorder=2 + (method == DEFAULT))
            axes.scatter(points[0], points[1], 14, marker=palette.marker(method), **style)
        for line in (axes.axhline, axes.axvline):
            line(0, color="black", linewidth=0.8)
        axes.set(xlabel="gain over all rows", ylabel="gain on own rows")
        set_title(axes, describe(key), 40)
    legend(figure)
    caption = (
        f"Gains over {name('solo')}. A point is one origin in one seed, or a real site's mean over "
        f"the seeds. Below the line, a member pays for joining on its own rows. {OWN_AND_ALL}"
    )
    title = "What each member gains at home, and over all"
    return [Plot("own-against-all", title, caption, figure, metrics["marks"])]


def joining(metrics: pd.DataFrame) -> Table:
    table = Table(
        "joining",
        "Whether each site should join",
        f"The gains of {name(DEFAULT)} over {name('solo')}. {PAIRED}",
        ["Site", "Own rows", "All rows", "Advice"],
    )
    plain = metrics[(metrics["ablation"] == "") & (metrics["site"] != "")]
    cells = list(groups(plain, CELL))
    for key, cell in cells:
        for site, rows in groups(cell, ["site"]):
            ours, alone = select(rows, DEFAULT), select(rows, "solo")
            own, pooled = (_lead(ours, alone, metric) for metric in SIDES.values())
            if own and pooled:
                label = site["site"] + f" ({describe(key)})" * (len(cells) > 1)
                advice = _advice(own, pooled)
                table.rows.append(
                    [table.marked(label, ours["marks"]), str(own), str(pooled), advice]
                )
    return table


def _advice(own: Estimate, pooled: Estimate) -> str:
    if own.half_width is None:
        return "One seed cannot tell."
    if own.is_above_zero:
        return "Yes: it gains on its own rows."
    if own.is_below_zero:
        return "No: it loses on its own rows."
    if pooled.is_above_zero:
        return "Yes, if it meets rows like the other sites'."
    return "No gain is shown."
