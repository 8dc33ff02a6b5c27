"""A figure with its caption, at its own size or at the width that the user asked for."""

import io
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil
from pathlib import Path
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
from PIL import Image, PngImagePlugin

from cefi.bench.report.choices import chosen
from cefi.bench.report.wording import all_marks
from cefi.core.storage import writing

INTERVALS = " Whiskers and bands are 95% t-intervals over seeds; one seed gives none."
LETTERS_AN_INCH, LINE = 15, 0.18  # of a title or a legend; a line's height is in inches
LEAST_SHARE = 0.7  # of a panel's usual width, before a row is given fewer panels
CORNERS = ((1, -1), (-1, 1), (1, 1), (-1, -1))


def use_style() -> None:
    sns.set_theme("paper", "whitegrid", rc={"axes.titlesize": 9, "legend.fontsize": 8})
    # A class named `$x$` is text, not mathematics.
    mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "hatch.linewidth": 0.6})


def panels(
    count: int, width: float = 4.4, height: float = 2.9, columns: int = 2
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    if whole := chosen().width:
        columns = max(1, min(columns, int(whole / (LEAST_SHARE * width))))
        height *= min(1, max(0.8, whole / columns / width))
    rows = ceil(count / columns)
    figure = Figure((whole or max(6, width * columns), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def set_title(axes: Axes, text: str, width: int = 48) -> None:
    if whole := chosen().width:
        spec = axes.get_subplotspec()
        columns = spec.get_geometry()[1] if spec else 1
        width = min(width, int((whole / columns - 0.6) * LETTERS_AN_INCH))
    axes.set_title("\n".join(textwrap.fill(line, width) for line in text.split("\n")))


def band(axes: Axes, curve: pd.DataFrame, **style: Any) -> None:
    """A `statistics.curve`, with its interval."""
    mean, half_width = curve["mean"], curve["half_width"]
    axes.plot(curve.index, mean, markersize=4, **style)
    shade = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
    axes.fill_between(
        curve.index, (mean - half_width).clip(0), (mean + half_width).clip(0, 1), **shade
    )


def byte_axis(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=label, ylabel="accuracy")
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    is_narrow = axes.get_xlim()[1] < 30 * axes.get_xlim()[0]
    most = 4 if chosen().width else None  # a panel may then be too slim for a label a decade
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,), numticks=most))
    axes.xaxis.set_minor_formatter(NullFormatter())


def set_labels_apart(figure: Figure) -> None:
    """Moves each label of a point to a corner that no earlier one covers, or else hides it."""
    figure.draw_without_rendering()
    taken: list[Bbox] = []
    for label in figure.findobj(Annotation):
        for right, up in CORNERS:
            label.set(ha="left" if right > 0 else "right", va="bottom" if up > 0 else "top")
            label.set_position((3 * right, 2 * up))
            if not (box := label.get_window_extent()).count_overlaps(taken):
                taken.append(box)
                break
        else:
            label.set_visible(False)


def legend(figure: Figure, further: Mapping[str, Artist] = {}, below: bool = False) -> None:
    """One legend for all the panels: to their right, or under them where the width is given."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not (entries := entries | dict(further)):
        return
    lines = [line for label in entries for line in label.split("\n")]
    inches, (width, height) = 0.5 + max(map(len, lines)) / LETTERS_AN_INCH, figure.get_size_inches()
    if below or chosen().width:
        columns, place = max(1, int(width / inches)), "outside lower center"
        figure.set_figheight(height + LINE * ceil(len(lines) / columns))
    else:
        columns, place = ceil(LINE * len(lines) / (height - LINE)), "outside right upper"
        figure.set_figwidth(width + inches * columns)
    style: dict[str, Any] = {"columnspacing": 1, "handletextpad": 0.5, "labelspacing": 0.4}
    style |= {"loc": place, "ncols": columns, "frameon": False}
    figure.legend(entries.values(), list(entries), **style)


@dataclass
class Plot:
    slug: str
    title: str
    caption: str
    figure: Figure
    marks: Iterable[str] = ()

    @property
    def notes(self) -> list[str]:
        return [f"Marks: {note}."] if (note := all_marks(self.marks)) else []

    @property
    def whole_caption(self) -> str:
        return " ".join([f"{self.title}.", self.caption, *self.notes])

    def texts(self) -> list[str]:
        legends = [text.get_text() for one in self.figure.legends for text in one.get_texts()]
        return [self.title, *legends, *(axes.get_title() for axes in self.figure.axes)]

    def write(self, folder: Path) -> None:
        """Each file carries the caption in its metadata, so that a copy keeps its marks."""
        with writing(folder / f"{self.slug}.pdf") as file:
            about = {"CreationDate": None, "Subject": self.whole_caption}
            self.figure.savefig(file, format="pdf", dpi=120, metadata=about)
        self.figure.set_layout_engine("none")  # it has just been laid out
        drawn = io.BytesIO()
        self.figure.savefig(drawn, format="png", dpi=120)
        picture = Image.open(drawn).convert("RGB")
        # A palette shrinks the page, which embeds every figure, but it would falsify photographs.
        if not any(axes.images for axes in self.figure.axes):
            picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE)
        text = PngImagePlugin.PngInfo()
        text.add_itxt("Description", self.whole_caption)
        with writing(folder / f"{self.slug}.png") as file:
            picture.save(file, "PNG", optimize=True, pnginfo=text)
