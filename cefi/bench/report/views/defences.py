"""What each defence costs, and what it hides: as curves over its strength, and as a table."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes

from cefi.bench.report.entries import gain, mean, spread
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import HUES, MARKERS, MethodNames
from cefi.bench.report.render.canvas import Canvas, set_labels_apart
from cefi.bench.report.render.figure import INTERVALS, Plot
from cefi.bench.report.statistics import (
    Estimate,
    by_seed,
    paired,
    select,
)
from cefi.bench.report.table import Entry, Number, Table, Text, Unit
from cefi.bench.report.views.leaks import REFERENCES
from cefi.bench.report.wording import describe, rule_name
from cefi.bench.results.reader import CELL, groups

# Of a goal's metrics, the first that it has stands for it.
LEAKS = {
    "ssim": "SSIM of rebuilt queries",
    "variance_recovered": "Variance recovered",
    "accuracy": "Groups named rightly",
    "tpr_at_1%": "Members found at 1%",
    "agreement": "Agreement of a copy",
}
AFFORDABLE = 0.02


@dataclass(frozen=True)
class Point:
    """One method under one defence. `leaks` has the best attack's score, and that of nothing."""

    defence: dict[str, str]
    rows: pd.DataFrame
    leaks: dict[str, tuple[float, float]]

    def mean(self, column: str) -> float:
        return float(self.rows[column].mean())

    def leak(self, metric: str) -> float:
        return self.leaks[metric][0] if metric in self.leaks else float("nan")


@dataclass(frozen=True)
class Sweep:
    """One method in one cell, without a defence and under each of those that were tried."""

    title: str
    plain: Point | None
    points: list[Point]
    solo: pd.DataFrame

    @property
    def leaks(self) -> list[str]:
        return [metric for metric in LEAKS if any(metric in p.leaks for p in self.points)]


def _leaks(privacy: pd.DataFrame) -> dict[str, tuple[float, float]]:
    found = {}
    for _, rows in groups(privacy[~privacy["attack"].isin(REFERENCES)], ["goal"]):
        metric = next((metric for metric in LEAKS if metric in set(rows["metric"])), None)
        if not metric:
            continue
        rows = rows[(rows["metric"] == metric) & ~(rows["answers"] < rows["answers"].max())]
        found[metric] = rows.groupby("attack")["value"].mean().max(), rows["baseline"].mean()
    return found


def _sweeps(metrics: pd.DataFrame, privacy: pd.DataFrame, names: MethodNames) -> Iterator[Sweep]:
    """Finds the sweeps. Cells that differ only in a setting of the defence are taken together."""
    if not Marks.of(metrics).defence:
        return
    others = metrics["sweep"].map(lambda s: "; ".join(Marks.parse([s]).beside_defence().departures))
    for key, cell in groups(metrics.assign(whole=metrics["sweep"], sweep=others), CELL):
        for method in cell["method"].unique():
            points = []
            for which, part in groups(cell[cell["method"] == method], ["ablation", "whole"]):
                rows = select(part, method, "", which["ablation"])
                wanted = {
                    **key,
                    "sweep": which["whole"],
                    "method": method,
                    "ablation": which["ablation"],
                }
                attacks = privacy[(privacy[list(wanted)] == pd.Series(wanted)).all(axis=1)]
                defence = Marks.of(part).defence
                if len(rows) and (defence or not which["ablation"]):
                    points.append(Point(defence, rows, _leaks(attacks)))
            if defended := [point for point in points if point.defence]:
                plain = next((point for point in points if not point.defence), None)
                title = f"{describe(key)}, {names.label(method)}"
                yield Sweep(title, plain, defended, select(cell, "solo"))


def _words(defence: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in defence.items())


def _curves(axes: Axes, sweep: Sweep, place: Callable[[Point], float], canvas: Canvas) -> None:
    """Draws a curve for each set of settings, from no defence to its last strength."""
    families: dict[tuple[str, ...], list[Point]] = {}
    for point in sweep.points:
        families.setdefault(tuple(point.defence), []).append(point)
    start = [sweep.plain] if sweep.plain else []
    for (keys, points), hue, marker in zip(families.items(), cycle(HUES), cycle(MARKERS)):
        swept = [key for key in keys if len({point.defence[key] for point in points}) > 1]
        label = _words({k: "…" if k in swept else v for k, v in points[0].defence.items()})
        xs, ys = zip(*((place(p), p.mean("accuracy")) for p in [*start, *points]), strict=True)
        marked = slice(len(start), None)
        axes.plot(
            xs, ys, marker=marker, markevery=marked, color=hue, label=textwrap.fill(label, 26)
        )
        for point, x, y in zip(points, xs[marked], ys[marked], strict=True):
            if half_width := Estimate.of(by_seed(point.rows)).half_width:
                axes.errorbar(x, y, half_width, color=hue, elinewidth=0.6)
            strength = ", ".join(point.defence[key] for key in swept)
            axes.annotate(strength, (x, y), (0, 0), textcoords="offset points", size=7, color=hue)
    for plain in start:
        axes.plot(place(plain), plain.mean("accuracy"), "k*", markersize=9, label="no defence")
    if len(sweep.solo):
        solo = canvas.names.label("solo")
        axes.axhline(sweep.solo["accuracy"].mean(), color="grey", dashes=(4, 2), label=solo)
    axes.set(ylabel="accuracy")
    canvas.set_title(axes, f"{sweep.title} ({rule_name(sweep.points[0].rows['rule'].iloc[0])})")


def against_leakage(metrics: pd.DataFrame, privacy: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    sweeps, marks = _sweeps(metrics, privacy, canvas.names), _marks(metrics, privacy)
    found = [(sweep, metric) for sweep in sweeps for metric in sweep.leaks]
    if not found:
        return []
    figure, grid = canvas.panels(len(found), 6 if len(found) == 1 else 4.4, 3.6)
    for axes, (sweep, metric) in zip(grid, found, strict=True):
        _curves(axes, sweep, partial(Point.leak, metric=metric), canvas)
        nothing = next(point.leaks[metric][1] for point in sweep.points if metric in point.leaks)
        axes.axvline(nothing, color="grey", linestyle=":", label="received nothing")
        axes.set(xlabel=LEAKS[metric])
    canvas.legend(figure)
    set_labels_apart(figure)
    caption = (
        "Each point is a strength of a defence, with the best attack that was run on it. Up and to "
        "the left is better." + INTERVALS
    )
    return [Plot("defence-leakage", "Accuracy against leakage", caption, figure, marks)]


def against_bytes(metrics: pd.DataFrame, privacy: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    sweeps, marks = list(_sweeps(metrics, privacy, canvas.names)), _marks(metrics, privacy)
    if not sweeps:
        return []
    figure, grid = canvas.panels(len(sweeps), 6 if len(sweeps) == 1 else 4.4, 3.6)
    for axes, sweep in zip(grid, sweeps, strict=True):
        asks = sweep.points[0].mean("query_bytes")
        column, label = (
            ("query_bytes", "for a query") if asks else ("training_bytes", "in training")
        )
        _curves(axes, sweep, partial(Point.mean, column=column), canvas)
        canvas.byte_axis(axes, f"bytes sent {label}")
    canvas.legend(figure)
    set_labels_apart(figure)
    caption = (
        "Each point is a strength of a defence. Bytes are totals over all devices." + INTERVALS
    )
    return [Plot("defence-bytes", "Accuracy against bytes, under defences", caption, figure, marks)]


def _gain_left(point: Point, plain: Point | None, metric: str) -> float | None:
    """Gives the attacker's gain over receiving nothing, as a share of that without a defence."""
    if not plain or metric not in plain.leaks or metric not in point.leaks:
        return None
    (value, nothing), (undefended, _) = point.leaks[metric], plain.leaks[metric]
    return (value - nothing) / (undefended - nothing) if undefended > nothing else None


def _row(point: Point, plain: Point | None) -> list[Entry]:
    """Gives one defence's entries, against the same method's with no defence."""
    change = paired(point.rows, plain.rows) if plain else None
    leaks: list[Number | None] = []
    halved = []
    for metric, title in LEAKS.items():
        left = _gain_left(point, plain, metric)
        beside = None if left is None else ("leaves", Number(left, Unit.SHARE, 0))
        leaks.append(Number(point.leak(metric), beside=beside) if metric in point.leaks else None)
        if change and change.mean >= -AFFORDABLE and left is not None and left <= 0.5:
            halved.append(title)
    return [
        Text(_words(point.defence) or "none", Marks.of(point.rows).beside_defence()),
        spread(point.rows, "seed"),
        gain(change),
        *(mean(point.rows, column, Unit.BYTES) for column in ("query_bytes", "training_bytes")),
        *leaks,
        "; ".join(halved) or ("none" if plain and point.leaks else ""),
    ]


def prices(metrics: pd.DataFrame, privacy: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "defences",
        "Defences, and their price",
        "Accuracy is the mean over origins, ± its standard deviation over seeds. A leak is the "
        "best attack's score, with the share of its gain over receiving nothing that the defence "
        f"leaves. The last column names the gains that it halves for at most {AFFORDABLE} of "
        "accuracy.",
        ["Cell", "Defence", "Accuracy", "Change", "A query", "Training", *LEAKS.values(), "Halves"],
        naming=2,
    )
    for sweep in _sweeps(metrics, privacy, names):
        if sweep.plain:
            table.add(sweep.title, *_row(sweep.plain, None))
        for point in sweep.points:
            table.add(sweep.title, *_row(point, sweep.plain))
    return [table.without_empty_columns()]


def _marks(metrics: pd.DataFrame, privacy: pd.DataFrame) -> Marks:
    return Marks.joined([Marks.of(metrics), Marks.of(privacy)]).beside_defence()
