"""Lays figures out, at their own size or at the width that the user asked for."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.wording import rule_name

LETTERS_AN_INCH, LINE = 15, 0.18  # of a title or a legend; a line's height is in inches
LEAST_SHARE = 0.7  # of a panel's usual width, before a row is given fewer panels
CORNERS = ((1, -1), (-1, 1), (1, 1), (-1, -1))


def use_style() -> None:
    sns.set_theme("paper", "whitegrid", rc={"axes.titlesize": 9, "legend.fontsize": 8})
    # A class named `$x$` is text, not mathematics.
    mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "hatch.linewidth": 0.6})


@dataclass(frozen=True)
class Canvas:
    """What all the figures of a report share: its methods' looks, and any `width` in inches."""

    names: MethodNames = field(default_factory=MethodNames)
    width: float | None = None

    def style(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Gives the colour of one method's rows, and a label that names their rule too."""
        method, rule = rows["method"].iloc[0], rule_name(rows["rule"].iloc[0])
        label = self.names.label(method)
        return {"color": self.names.colour(method), "label": f"{label} ({rule})" if rule else label}

    def panels(
        self, count: int, width: float = 4.4, height: float = 2.9, columns: int = 2
    ) -> tuple[Figure, list[Axes]]:
        """Makes a figure of `count` panels, each of about that size in inches."""
        columns = min(columns, count)
        if self.width:
            columns = max(1, min(columns, int(self.width / (LEAST_SHARE * width))))
            height *= min(1, max(0.8, self.width / columns / width))
        rows = ceil(count / columns)
        size = self.width or max(6, width * columns), height * rows
        figure = Figure(size, layout="constrained")
        return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]

    def set_title(self, axes: Axes, text: str, letters: int = 48) -> None:
        """Sets a panel's title, wrapped to so many letters or to the panel."""
        if self.width:
            spec = axes.get_subplotspec()
            columns = spec.get_geometry()[1] if spec else 1
            letters = min(letters, int((self.width / columns - 0.6) * LETTERS_AN_INCH))
        axes.set_title("\n".join(textwrap.fill(line, letters) for line in text.split("\n")))

    def byte_axis(self, axes: Axes, label: str) -> None:
        axes.set(xscale="log", xlabel=label, ylabel="accuracy")
        axes.xaxis.set_major_formatter(EngFormatter("B"))
        steps = (1, 2, 5) if axes.get_xlim()[1] < 30 * axes.get_xlim()[0] else (1,)
        most = 4 if self.width else None  # a panel may then be too slim for a label a decade
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=most))
        axes.xaxis.set_minor_formatter(NullFormatter())

    def legend(
        self, figure: Figure, further: Mapping[str, Artist] = {}, below: bool = False
    ) -> None:
        """Adds one legend for all panels: to their right, or under them if the width is given."""
        entries: dict[str, Artist] = {}
        for axes in figure.axes:
            handles, labels = axes.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
        entries |= further
        if not entries:
            return
        lines = [line for label in entries for line in label.split("\n")]
        inches = 0.5 + max(map(len, lines)) / LETTERS_AN_INCH
        width, height = figure.get_size_inches()
        if below or self.width:
            columns, place = max(1, int(width / inches)), "outside lower center"
            figure.set_figheight(height + LINE * ceil(len(lines) / columns))
        else:
            columns, place = ceil(LINE * len(lines) / (height - LINE)), "outside right upper"
            figure.set_figwidth(width + inches * columns)
        style: dict[str, Any] = {"columnspacing": 1, "handletextpad": 0.5, "labelspacing": 0.4}
        style |= {"loc": place, "ncols": columns, "frameon": False}
        figure.legend(entries.values(), list(entries), **style)


def band(axes: Axes, curve: pd.DataFrame, **style: Any) -> None:
    """Draws a `statistics.curve`, with its interval."""
    mean, half_width = curve["mean"], curve["half_width"]
    axes.plot(curve.index, mean, markersize=4, **style)
    shade = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
    axes.fill_between(
        curve.index, (mean - half_width).clip(0), (mean + half_width).clip(0, 1), **shade
    )


def set_labels_apart(figure: Figure) -> None:
    """Moves each label of a point to a corner that no earlier one covers, or else hides it."""
    figure.draw_without_rendering()
    taken: list[Bbox] = []
    for label in figure.findobj(Annotation):
        for right, up in CORNERS:
            label.set(ha="left" if right > 0 else "right", va="bottom" if up > 0 else "top")
            label.set_position((3 * right, 2 * up))
            box = label.get_window_extent()
            if not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            label.set_visible(False)
