"""Figures of one experiment's metrics."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cefi.bench.report.marks import SUBSET, Marks
from cefi.bench.report.method_names import MARKERS
from cefi.bench.report.render.canvas import Canvas, band
from cefi.bench.report.render.class_names import legible
from cefi.bench.report.render.figure import INTERVALS, Plot
from cefi.bench.report.statistics import (
    Estimate,
    by_seed,
    curve,
    excluded_nothing,
    gains,
    select,
)
from cefi.bench.report.views.experiment_tables import ablated, cooperative
from cefi.bench.report.views.sweeps import swept_number
from cefi.bench.report.wording import describe, name
from cefi.bench.results.reader import CELL, PANEL, groups
from cefi.bench.results.records import TEACHING

CEFI_BARS = {"min_energy": "", "soft_vote": "/////", "oracle": "....."}  # each rule's hatching
TEACHERS = {"consensus": ":", "small models": "-."}
MOST_PANELS, MOST_TICKS, MOST_ORIGINS = 12, 30, 5
ORIGIN: dict[str, Any] = {"color": "white", "mec": "black", "mew": 0.4, "ls": ""}


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["ablation"] == ""]


def label_counts(counts: pd.DataFrame, rows: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    """Draws the labels on each device, once for each partition, which no encoder changes."""
    found = list(groups(counts, ["dataset", "partition", "devices"]))[:MOST_PANELS]
    most = max(key["devices"] for key, _ in found)
    figure, grid = canvas.panels(len(found), height=1.7 + 0.12 * min(most, 30))
    keys: dict[str, str] = {}
    for axes, (key, part) in zip(grid, found, strict=True):
        part = next(groups(part, [*CELL, "seed"]))[1]
        codes, classes = pd.factorize(part["class"])
        area = min(220, 25_000 / max(len(classes), key["devices"]) ** 2)
        axes.scatter(
            codes, part["device"], area * part["samples"] / part["samples"].max(), linewidth=0
        )
        if len(classes) <= MOST_TICKS:
            ticks, keys[key["dataset"]] = legible(list(classes), 20)
            long = max(map(len, ticks)) > 2
            turn: dict[str, Any] = {"rotation": 45, "ha": "right"} if long else {}
            axes.set_xticks(range(len(classes)), ticks, fontsize=7, **turn)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(ylabel="device", ylim=(key["devices"] - 0.5, -0.5))
        canvas.set_title(axes, f"{name(key['dataset'])}, {name(key['partition'])}")
    caption = "A dot's area is the number of private samples, for the first seed."
    for dataset, text in keys.items():
        caption += text.replace(":", f" of {name(dataset)}:", 1) if len(keys) > 1 else text
    marks = Marks(tuple(filter(SUBSET.fullmatch, Marks.of(rows).departures)))
    return [Plot("labels", "Labels on each device", caption, figure, marks)]


def _bar(
    axes: Axes, x: float, width: float, values: "pd.Series[float]", **style: Any
) -> dict[str, Artist]:
    """Draws a bar with its interval and a marker for each origin, and returns their legend."""
    found, keys = Estimate.of(values.groupby("seed").mean()), dict[str, Artist]()
    axes.bar(x, found.mean, width, linewidth=0.4, **style)
    aside = 0 if found.half_width is None else width / 5
    if aside:
        axes.errorbar(x + aside, found.mean, found.half_width, color="0.35", elinewidth=0.8)
    by_origin = values.groupby("origin").mean()
    for origin, value in enumerate(by_origin):
        is_named = len(by_origin) <= MOST_ORIGINS
        marker, label = (MARKERS[origin], f"origin {origin}") if is_named else (".", "an origin")
        axes.plot(x - aside, value, marker=marker, markersize=3, **ORIGIN)
        keys[label] = Line2D([], [], marker=marker, markersize=5, **ORIGIN)
    return keys


def bars(rows: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    """Draws each method's accuracy under each partition. A swept number is a curve in its place."""
    rows = _plain(rows)
    methods, found = list(rows["method"].unique()), list(groups(rows, PANEL))
    if swept_number(rows):
        return []
    cefi_rules = [rule for rule in CEFI_BARS if len(select(rows, "cefi", rule))] or [""]
    series = [(m, rule) for m in methods for rule in (cefi_rules if m == "cefi" else [""])]
    figure, grid = canvas.panels(len(found), 7.5 if len(found) == 1 else 4.8)
    width, keys = 0.86 / len(series), dict[str, Artist]()
    for axes, (key, panel) in zip(grid, found, strict=True):
        cells = list(groups(panel, ["partition"]))
        for x, (_, cell) in enumerate(cells):
            for index, (method, rule) in enumerate(series):
                ours = select(cell, method, rule)
                if len(ours):
                    values = ours.set_index(["seed", "origin"])["accuracy"]
                    style = canvas.style(ours) | {"hatch": CEFI_BARS.get(rule), "ec": "white"}
                    keys |= _bar(axes, x - 0.43 + width * (index + 0.5), width, values, **style)
        axes.set_xticks(range(len(cells)), [name(cell["partition"]) for cell, _ in cells])
        axes.set(ylim=(0, 1.02), ylabel="accuracy")
        axes.grid(False, axis="x")
        canvas.set_title(axes, describe(key))
    canvas.legend(figure, keys)
    caption = (
        "Bars are means over origin devices and seeds, under the rule in brackets; markers are "
        "single origins."
    )
    if "oracle" in cefi_rules:
        caption += " The oracle reads the true label."
    title = "Accuracy beside the baselines"
    return [Plot("accuracy", title, caption + INTERVALS, figure, Marks.of(rows))]


def against_solo(rows: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    rows = _plain(rows[rows["partition"].str.startswith("dirichlet")])
    found = [(key, cell) for key, cell in groups(rows, CELL) if len(select(cell, "solo"))]
    if not found or not rows["method"].isin(cooperative(canvas.names)).any():
        return []
    figure, grid = canvas.panels(len(found), 3, 3, 3)
    for axes, (key, cell) in zip(grid, found, strict=True):
        solo = select(cell, "solo")
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        for method in cooperative(canvas.names):
            ours = select(cell, method)
            if len(ours):
                both = solo.merge(ours, on=["seed", "origin"])
                points = both["accuracy_x"], both["accuracy_y"]
                axes.scatter(*points, 16, marker=canvas.names.marker(method), **canvas.style(ours))
        axes.set(xlim=(0, 1), ylim=(0, 1), aspect=1)
        axes.set(xlabel=canvas.names.label("solo"), ylabel="in cooperation")
        canvas.set_title(axes, describe(key), 36)
    canvas.legend(figure)
    caption = "A point for each device and trial. Above the diagonal, cooperation helps."
    title = "Each device alone and in cooperation"
    return [Plot("against-solo", title, caption, figure, Marks.of(rows))]


def ablation_bars(rows: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    cells = [(key, [a for a in ablated(cell) if len(a[3])]) for key, cell in groups(rows, CELL)]
    found = [(key, variants) for key, variants in cells if variants]
    if not found:
        return []
    (figure, grid), keys = canvas.panels(len(found), height=3.3), dict[str, Artist]()
    for axes, (key, variants) in zip(grid, found, strict=True):
        for x, (_, _, ours, base) in enumerate(variants):
            if excluded_nothing(ours):
                axes.text(x, 0, "not run", rotation=90, ha="center", va="bottom")
            else:
                keys |= _bar(axes, x, 0.6, gains(ours, base), **canvas.style(base))
        axes.set_xticks(range(len(variants)), [v[1] for v in variants], rotation=30, ha="right")
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(ylabel="change in accuracy", xlim=(-0.6, len(variants) - 0.4))
        axes.grid(False, axis="x")
        canvas.set_title(axes, describe(key))
    canvas.legend(figure, keys)
    caption = "Differences from the unchanged method. Markers are single origins." + INTERVALS
    return [Plot("ablations", "Ablations", caption, figure, Marks.of(rows))]


def against_bytes(rows: pd.DataFrame, rounds: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    """Draws accuracy against bytes, for an experiment with a federated learner or DS-FL."""
    rows = _plain(rows)
    if rounds.empty and "ds_fl" not in set(rows["method"]):
        return []
    methods, found = list(rows["method"].unique()), list(groups(rows, CELL))[:MOST_PANELS]
    figure, grid = canvas.panels(len(found))
    for axes, (key, cell) in zip(grid, found, strict=True):
        for method in methods:
            ours = select(cell, method)
            if ours.empty:
                continue
            accuracy, style = Estimate.of(by_seed(ours)), canvas.style(ours)
            if sent := ours["training_bytes"].mean():
                marker = canvas.names.marker(method)
                axes.errorbar(sent, accuracy.mean, accuracy.half_width, fmt=marker, **style)
            else:
                axes.axhline(accuracy.mean, linestyle="--", linewidth=1, **style)
            path = _path(rounds, ours).groupby("round")[["accuracy", "bytes"]].mean()
            if len(path):
                axes.plot(path["bytes"], path["accuracy"], color=style["color"], linewidth=1)
        canvas.byte_axis(axes, "bytes sent in training")
        canvas.set_title(axes, describe(key))
    canvas.legend(figure)
    caption = (
        "Dashed lines send nothing in training; solid lines follow a federated learner round by "
        "round, and its point counts the trained model's way to the devices too. Centralised sends "
        "the private samples themselves." + INTERVALS
    )
    return [Plot("bytes", "Accuracy against bytes sent", caption, figure, Marks.of(rows))]


def _path(rounds: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Picks the rounds of the runs in `rows`."""
    keys = rows[[c for c in (*CELL, "method", "variant") if c != "sweep"]].drop_duplicates()
    return rounds.merge(keys)


def against_rounds(rows: pd.DataFrame, rounds: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    if rounds.empty:
        return []
    found = list(groups(_plain(rows), CELL))
    figure, grid = canvas.panels(len(found))
    for axes, (key, cell) in zip(grid, found, strict=True):
        for method in cell["method"].unique():
            ours = select(cell, method)
            if ours.empty:
                continue
            style, path = canvas.style(ours), _path(rounds, ours)
            if len(path):
                band(axes, curve(path, "round"), marker=canvas.names.marker(method), **style)
                for column, (part, line) in zip(TEACHING, TEACHERS.items(), strict=True):
                    if method == "fed_et" and path[column].notna().any():
                        style["label"] = f"{canvas.names.label(method)}'s {part}"
                        axes.plot(curve(path, "round", column)["mean"], line, **style)
            elif method in ("solo", "centralised"):
                axes.axhline(ours["accuracy"].mean(), linestyle="--", linewidth=1, **style)
        axes.set(xlabel="round", ylabel="accuracy")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        canvas.set_title(axes, describe(key))
    canvas.legend(figure)
    caption = "The server model after each round, as the mean over seeds." + INTERVALS
    if rounds[list(TEACHING)].notna().any(axis=None):
        caption += " The consensus and the small models are scored on that round's public samples."
    return [Plot("rounds", "Accuracy against rounds", caption, figure, Marks.of(rows))]
