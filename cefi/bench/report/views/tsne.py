"""The t-SNE plots: each space once by class, and once by device."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from cefi.bench.report.method_names import HUES, MARKERS
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.class_names import legible
from cefi.bench.report.wording import name
from cefi.methods.catalogue import SPECS

MOST_IN_LEGEND = 20
PANEL = 2.3  # inches
LAYERS = 8  # the devices take turns to be drawn, so that the last does not hide the others
AREAS = (20, 2.5)  # of the first and the last device's markers
DEVICE_HUES = (
    HUES[0],
    HUES[4],
    *(SPECS[m].colour for m in ("centralised", "cefi_strict", "cefi_plus")),
)


def tsne_figure(result: dict[str, Any], canvas: Canvas) -> tuple[Figure, str]:
    """Draws one analysis of geometry, and returns the figure with its caption."""
    labels, classes, spaces = np.array(result["labels"]), result["class_names"], result["panels"]
    hues = np.array(sns.color_palette("colorblind" if len(classes) <= 10 else "husl", len(classes)))
    width = canvas.width or PANEL * len(spaces)
    is_narrow = width < 0.7 * PANEL * len(spaces)
    rows, columns = (len(spaces), 2) if is_narrow else (2, len(spaces))
    figure = Figure((width, rows * (min(PANEL, width / columns) + 0.3)), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    keys: dict[str, Artist] = {}
    for (space, panel), (by_class, by_device) in zip(
        spaces.items(), grid if is_narrow else grid.T, strict=True
    ):
        points = np.array(panel["points"])
        for device in range(len(points)):
            keys[f"device {device}"] = _key(_hue(device), _marker(device))
        _scatter(by_class, points, [hues[labels]] * len(points))
        _scatter(by_device, points, [np.full(len(labels), _hue(k)) for k in range(len(points))])
        canvas.set_title(by_class, f"{name(space)}, by class")
        canvas.set_title(by_device, f"{name(space)}, by device")
    shown, numbering = legible(classes, 30) if len(classes) <= MOST_IN_LEGEND else ([], "")
    keys |= {f"class {text}": _key(hue, "8") for text, hue in zip(shown, hues, strict=False)}
    canvas.legend(figure, keys)
    caption = (
        "Each space is drawn twice: coloured by class, and by device. The marker is the device in "
        "both. Narrower features are zero-padded."
    )
    return figure, caption + numbering


def _marker(device: int) -> str:
    return MARKERS[device % len(MARKERS)]


def _hue(device: int) -> str:
    """Picks a hue, so that up to fifty devices differ in it or in their marker."""
    return DEVICE_HUES[(device + device // len(MARKERS)) % len(DEVICE_HUES)]


def _key(colour: Any, marker: str) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle="")


def _scatter(axes: Axes, points: NDArray[np.float64], colours: list[Any]) -> None:
    """Draws the points. Later devices are smaller, since alignment puts them on the earlier."""
    areas = np.geomspace(*AREAS, len(points))
    for layer in (slice(start, None, LAYERS) for start in range(min(LAYERS, points.shape[1]))):
        for device, (own, hues) in enumerate(zip(points, colours, strict=True)):
            style: dict[str, Any] = {"marker": _marker(device), "linewidth": 0}
            x, y = own[layer].T
            axes.scatter(x, y, areas[device], hues[layer], rasterized=True, **style)
