"""A figure with its caption, saved as PNG and PDF with its marks printed on it."""

import io
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from PIL import Image

from cefi.bench.report.wording import all_marks
from cefi.core.storage import writing

MARKERS = "o^sDvP*X<>"
_DEEP = sns.color_palette("deep")
COLOURS = {
    "solo": "#9a9a9a",
    "centralised": "#2b2b2b",
    "cefi": _DEEP[0],
    "cefi_strict": _DEEP[1],
    "cefi_plus": _DEEP[3],
    "cefi_moments": "#f0a8a0",
    "cefi_deep": "#6e1423",
    "fed_aux": "#1f5e3b",
    "selective_fd": "#a6d9b8",
    "analytic": "#45307a",
    "input_sharing": _DEEP[2],
    "edge_ensemble": _DEEP[8],
    "ds_fl": _DEEP[5],
    "fed_et": _DEEP[4],
    "fed_et_lambda0": _DEEP[6],
    "fed_df": _DEEP[9],
    "fed_avg": _DEEP[8],
}
# For users' methods, in the order in which the suite names them.
_SPARE = ["#008080", "#e6c200", "#c000c0", "#7ac70c", "#001c7f", *sns.color_palette("tab20b")]
Colours = Mapping[str, Any]


def colours_with(own_methods: Iterable[str]) -> Colours:
    """One colour for each method, throughout a report."""
    return COLOURS | dict(zip(own_methods, cycle(_SPARE)))


def use_style() -> None:
    sns.set_theme("paper", "whitegrid", rc={"axes.titlesize": 9, "legend.fontsize": 8})
    # A class named `$x$` is text, not mathematics.
    mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42})


def panels(
    count: int, width: float = 4.4, height: float = 2.9, columns: int = 2
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure((max(6, width * columns), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def set_title(axes: Axes, text: str, width: int = 48) -> None:
    axes.set_title("\n".join(textwrap.fill(line, width) for line in text.split("\n")))


def byte_axis(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=label, ylabel="accuracy")
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    is_narrow = axes.get_xlim()[1] < 30 * axes.get_xlim()[0]
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
    axes.xaxis.set_minor_formatter(NullFormatter())


def legend(figure: Figure) -> None:
    """One legend for all the panels, to their right."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        figure.set_figwidth(figure.get_figwidth() + 1.6)
        figure.legend(entries.values(), list(entries), loc="outside right upper", frameon=False)


@dataclass
class Plot:
    slug: str
    title: str
    caption: str
    figure: Figure
    marks: Iterable[str] = ()

    def write(self, folder: Path) -> None:
        if note := all_marks(self.marks):
            text = textwrap.fill(f"Marks: {note}", int(self.figure.get_figwidth() * 18))
            self.figure.text(0.01, -0.01, text, va="top", fontsize=7, color="#8a4b00")
        with writing(folder / f"{self.slug}.pdf") as file:
            undated = {"CreationDate": None}
            self.figure.savefig(file, format="pdf", dpi=120, bbox_inches="tight", metadata=undated)
        drawn = io.BytesIO()
        self.figure.savefig(drawn, format="png", dpi=120, bbox_inches="tight")
        picture = Image.open(drawn).convert("RGB")
        # A palette shrinks the page, which embeds every figure, but it would falsify photographs.
        if not any(axes.images for axes in self.figure.axes):
            picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE)
        with writing(folder / f"{self.slug}.png") as file:
            picture.save(file, "PNG", optimize=True)
