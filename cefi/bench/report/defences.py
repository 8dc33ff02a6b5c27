"""What each defence costs, and what it hides: as curves over its strength, and as a table."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes

from cefi.bench.report.figure import (
    INTERVALS,
    Plot,
    byte_axis,
    legend,
    panels,
    set_labels_apart,
    set_title,
)
from cefi.bench.report.leaks import REFERENCES
from cefi.bench.report.palette import HUES, MARKERS
from cefi.bench.report.statistics import Estimate, by_seed, over, paired, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import beside_defence, defence_of, describe, name, size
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
        metric = next(metric for metric in LEAKS if metric in set(rows["metric"]))
        rows = rows[(rows["metric"] == metric) & ~(rows["answers"] < rows["answers"].max())]
        found[metric] = rows.groupby("attack")["value"].mean().max(), rows["baseline"].mean()
    return found


def _sweeps(metrics: pd.DataFrame, privacy: pd.DataFrame) -> Iterator[Sweep]:
    """Cells that differ only in a swept setting of the defence are taken together."""
    others = metrics["sweep"].map(lambda text: "; ".join(beside_defence([text])))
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
                defence = defence_of(part["marks"].iloc[0])
                if len(rows) and (defence or not which["ablation"]):
                    points.append(Point(defence, rows, _leaks(attacks)))
            if defended := [point for point in points if point.defence]:
                plain = next((point for point in points if not point.defence), None)
                title = f"{describe(key)}, {name(method)}"
                yield Sweep(title, plain, defended, select(cell, "solo"))


def _words(defence: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in defence.items())


def _curves(axes: Axes, sweep: Sweep, place: Callable[[Point], float]) -> None:
    """A curve for each set of settings, from no defence to its last strength."""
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
        axes.axhline(sweep.solo["accuracy"].mean(), color="grey", dashes=(4, 2), label=name("solo"))
    axes.set(ylabel="accuracy")
    set_title(axes, f"{sweep.title} ({sweep.points[0].rows['rule'].iloc[0]})")


def _against_leakage(sweeps: list[Sweep], marks: list[str]) -> list[Plot]:
    found = [(sweep, metric) for sweep in sweeps for metric in sweep.leaks]
    if not found:
        return []
    figure, grid = panels(len(found), 6 if len(found) == 1 else 4.4, 3.6)
    for axes, (sweep, metric) in zip(grid, found, strict=True):
        _curves(axes, sweep, partial(Point.leak, metric=metric))
        nothing = next(point.leaks[metric][1] for point in sweep.points if metric in point.leaks)
        axes.axvline(nothing, color="grey", linestyle=":", label="received nothing")
        axes.set(xlabel=LEAKS[metric])
    legend(figure)
    set_labels_apart(figure)
    caption = (
        "Each point is a strength of a defence, with the best attack that was run on it. Up and to "
        "the left is better." + INTERVALS
    )
    return [Plot("defence-leakage", "Accuracy against leakage", caption, figure, marks)]


def _against_bytes(sweeps: list[Sweep], marks: list[str]) -> Plot:
    figure, grid = panels(len(sweeps), 6 if len(sweeps) == 1 else 4.4, 3.6)
    for axes, sweep in zip(grid, sweeps, strict=True):
        asks = sweep.points[0].mean("query_bytes")
        column, label = (
            ("query_bytes", "for a query") if asks else ("training_bytes", "in training")
        )
        _curves(axes, sweep, partial(Point.mean, column=column))
        byte_axis(axes, f"bytes sent {label}")
    legend(figure)
    set_labels_apart(figure)
    caption = (
        "Each point is a strength of a defence. Bytes are totals over all devices." + INTERVALS
    )
    return Plot("defence-bytes", "Accuracy against bytes, under defences", caption, figure, marks)


def _gain_left(point: Point, plain: Point | None, metric: str) -> float | None:
    """The attacker's gain over receiving nothing, as a share of that without a defence."""
    if not plain or metric not in plain.leaks or metric not in point.leaks:
        return None
    (value, nothing), (undefended, _) = point.leaks[metric], plain.leaks[metric]
    return (value - nothing) / (undefended - nothing) if undefended > nothing else None


def _table(sweeps: list[Sweep]) -> Table:
    table = Table(
        "defences",
        "Defences, and their price",
        "Accuracy is the mean over origins, ± its standard deviation over seeds. "
        "A leak is the best attack's score, with the "
        "share of its gain over receiving nothing that the defence leaves. The last column names "
        f"the gains that it halves for at most {AFFORDABLE} of accuracy.",
        ["Cell", "Defence", "Accuracy", "Change", "A query", "Training", *LEAKS.values(), "Halves"],
    )
    for sweep in sweeps:
        for index, point in enumerate(filter(None, [sweep.plain, *sweep.points])):
            plain = sweep.plain if point.defence else None
            change, leaks, halved = plain and paired(point.rows, plain.rows), [], []
            for metric, title in LEAKS.items():
                left = _gain_left(point, plain, metric)
                text = f"{point.leaks[metric][0]:.3f}" if metric in point.leaks else ""
                leaks.append(text + ("" if left is None else f" ({left:.0%})"))
                if change and change.mean >= -AFFORDABLE and left is not None and left <= 0.5:
                    halved.append(title)
            table.rows.append(
                [
                    "" if index else sweep.title,
                    table.marked(
                        _words(point.defence) or "none", beside_defence(point.rows["marks"])
                    ),
                    *(over(point.rows, "seed"), str(change or "")),
                    *(size(point.mean(column)) for column in ("query_bytes", "training_bytes")),
                    *leaks,
                    "; ".join(halved) or ("none" if plain and point.leaks else ""),
                ]
            )
    return table.without_empty_columns()


def trade_offs(metrics: pd.DataFrame, privacy: pd.DataFrame) -> list[Table | Plot]:
    if not (sweeps := list(_sweeps(metrics, privacy))):
        return []
    marks = beside_defence([*metrics["marks"], *privacy["marks"]])
    return [*_against_leakage(sweeps, marks), _against_bytes(sweeps, marks), _table(sweeps)]
