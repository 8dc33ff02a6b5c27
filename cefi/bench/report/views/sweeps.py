"""Accuracy as a curve over a swept number."""

import re

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from cefi.bench.report.marks import Marks
from cefi.bench.report.render.canvas import Canvas, band
from cefi.bench.report.render.figure import INTERVALS, Plot
from cefi.bench.report.statistics import (
    curve,
    select,
)
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, groups

SHARED_LIMIT = "split.shared_limit"
_NUMBER = re.compile(r"-?[\d.]+(e[+-]?\d+)?|None")


def _settings(sweep: str) -> dict[str, str]:
    return dict(re.findall(r"(?:^|; )([^=;]+)=([^;]*)", sweep))


def swept_number(rows: pd.DataFrame) -> str | None:
    """Finds the setting to draw against: the shared set's size, or else the last swept number."""
    values = pd.DataFrame(map(_settings, rows["sweep"].unique())).fillna("")
    numbers = [str(key) for key in values if all(map(_NUMBER.fullmatch, values[key]))]
    return SHARED_LIMIT if SHARED_LIMIT in numbers else numbers[-1] if numbers else None


def against_number(rows: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    rows = rows[rows["ablation"] == ""]
    swept = swept_number(rows)
    if not swept:
        return []
    settings = [_settings(sweep) for sweep in rows["sweep"]]
    values = [own.pop(swept) for own in settings]
    rows = rows.assign(
        # A method that reads no shared set is recorded with the whole of it.
        x=rows.groupby([*CELL, "seed"])["n_shared"].transform("min")
        if swept == SHARED_LIMIT
        else [float(v.replace("None", "inf")) for v in values],
        sweep=["; ".join(map("=".join, own.items())) for own in settings],
    )
    found = list(groups(rows, CELL))
    figure, grid = canvas.panels(len(found))
    for axes, (key, cell) in zip(grid, found, strict=True):
        places = _axis(axes, sorted(set(cell["x"])))
        for method in rows["method"].unique():
            ours = select(cell, method)
            if ours.empty:
                continue
            means, style = curve(ours, "x").rename(places), canvas.style(ours)
            if len(means) > 1 and means["mean"].nunique() == 1:
                band(axes, means, linestyle="--", linewidth=1, **style)
            else:
                band(axes, means, marker=canvas.names.marker(method), **style)
        axes.set(xlabel="shared samples" if swept == SHARED_LIMIT else swept, ylabel="accuracy")
        canvas.set_title(axes, describe(key))
    canvas.legend(figure)
    caption = (
        "Means over origin devices and seeds. Dashed methods do not change with it." + INTERVALS
    )
    if swept == SHARED_LIMIT:
        title = "Accuracy against the size of the shared set"
        return [Plot("shared-size", title, caption, figure, Marks.of(rows))]
    return [Plot("accuracy", f"Accuracy against {swept}", caption, figure, Marks.of(rows))]


def _axis(axes: Axes, values: list[float]) -> dict[float, float]:
    """Sets the ticks, and returns each value's place. With "none", last, they are spaced evenly."""
    has_none = values[-1] == float("inf")
    places = {value: index if has_none else value for index, value in enumerate(values)}
    if not has_none and 0 < 8 * values[0] <= values[-1]:
        axes.set(xscale="log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xticks(list(places.values()), [f"{x:g}".replace("inf", "none") for x in values])
    return places
