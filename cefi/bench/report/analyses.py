"""Tables and figures of the analyses: geometry, the bound, traffic and reconstruction."""

import io
from base64 import b64decode
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from cefi.bench.report import published
from cefi.bench.report.figure import Plot, panels, set_title
from cefi.bench.report.table import Table
from cefi.bench.report.tsne import tsne_figure
from cefi.bench.report.wording import describe, name, size

Analysis = dict[str, Any]
TRAFFIC: dict[str, tuple[str, Callable[[float], str]]] = {
    "epoch_bytes": ("Training, an epoch", size),
    "converged_epoch": ("Epochs to converge", "{:.0f}".format),
    "total_bytes": ("Training, to convergence", size),
    "raw_query_bytes": ("A query, raw input", size),
    "png_query_bytes": ("A query, PNG input", size),
    "embedding_query_bytes": ("A query, consensus embedding", size),
}


def _label(found: Analysis) -> str:
    return f"{describe(found)}, seed {found['seed']}"


def is_of_cefi(found: Analysis) -> bool:
    """Whether it may hold the paper's method. One that names no method has all of ours."""
    return found.get("method", "") in ("", "cefi")


def geometry(analyses: list[Analysis]) -> list[Table | Plot]:
    table = Table(
        "geometry",
        "How well the devices' spaces agree",
        "Retrieval is how often a sample's nearest neighbour in another device's space is the same "
        "sample. Linear CKA ignores rotations. Both are means over pairs of devices.",
        ["Cell", "Space", "Samples", "Retrieval", "CKA"],
    )
    plots = []
    for index, found in enumerate(analyses, 1):
        result = found["result"]
        for space, panel in result["panels"].items():
            if "cka" in panel:
                cell = table.marked(_label(found), [found["marks"]])
                numbers = [f"{panel['retrieval']:.3f}", f"{panel['cka']:.3f}"]
                table.rows.append([cell, name(space), str(len(result["labels"])), *numbers])
        figure, caption = tsne_figure(result)
        title = f"t-SNE: {_label(found)}"
        plots.append(Plot(f"tsne-{index}", title, caption, figure, [found["marks"]]))
    return [*plots, table]


def bound(analyses: list[Analysis]) -> list[Table | Plot]:
    columns = {
        "epsilon": ("ε", ".2f"),
        "mean_distance": ("Mean distance", ".2f"),
        "lipschitz": ("L", ".2f"),
        "meets_eq11": ("Meets Eq. 11", ".1%"),
        "meets_eq11_per_sample": ("With its own distance", ".1%"),
        "label_unchanged": ("Label unchanged", ".1%"),
    }
    table = Table(
        "bound",
        "The bound on an embedding's error, measured",
        "ε is the largest distance between two devices' embeddings of one sample, L the largest CO "
        "layer's Lipschitz bound, and λ is 1/2. Shares are over samples and pairs of devices.",
        ["Cell", *(title for title, _ in columns.values())],
    )
    for found in analyses:
        numbers = [format(found["result"][key], form) for key, (_, form) in columns.items()]
        table.rows.append([table.marked(_label(found), [found["marks"]]), *numbers])
    return [table]


def traffic_of(found: Analysis) -> dict[str, float]:
    result = dict(found["result"])
    if "epoch_bytes" in result:
        result["total_bytes"] = result["epoch_bytes"] * result["converged_epoch"]
    return result


def traffic(analyses: list[Analysis]) -> list[Table | Plot]:
    table = Table(
        "traffic",
        "Communication",
        "From the ledgers and real PNG sizes. Converged is the first epoch by which the "
        "loss has made 99% of its fall from the first epoch to its lowest.",
        ["Cell", "Quantity", "Ours", "Paper", "Difference"],
    )
    for found in analyses:
        result, cell = traffic_of(found), table.marked(_label(found), [found["marks"]])
        for key, (title, show) in TRAFFIC.items():
            if key in result:
                spread = f" ± {size(result[f'{key}_std'])}" if f"{key}_std" in result else ""
                theirs = published.lookup(found, key) if is_of_cefi(found) else None
                beside = (
                    [show(theirs.value), show(result[key] - theirs.value)] if theirs else ["", ""]
                )
                table.rows.append([cell, title, show(result[key]) + spread, *beside])
                cell = ""
    return [table.without_empty_columns()]


def strips_figure(strips: dict[str, str]) -> Figure:
    """Rows of images, each a PNG in base64, under their titles."""
    figure, grid = panels(len(strips), 6, 1.0, 1)
    for axes, (title, strip) in zip(grid, strips.items(), strict=True):
        axes.imshow(Image.open(io.BytesIO(b64decode(strip))).convert("RGB"), interpolation="none")
        axes.set_axis_off()
        set_title(axes, title, 80)
    return figure


def reconstruction(analyses: list[Analysis]) -> list[Table | Plot]:
    table = Table(
        "reconstruction",
        "The reconstruction attack",
        "A decoder learns from the shared set to turn a device's features or embeddings back into "
        "images, and is scored on the evaluation set. An attack has learnt something only if it "
        "beats the mean image. The paper has RMSE 0.20 to 0.23 and SSIM under 0.17 on CIFAR-10.",
        ["Cell", "From", "RMSE", "SSIM", "Epochs"],
    )
    plots = []
    for index, found in enumerate(analyses, 1):
        strips = {"Originals": found["result"]["originals"]}
        for source, attack in found["result"]["attacks"].items():
            numbers = [f"{attack['rmse']:.3f}", f"{attack['ssim']:.3f}"]
            cell = table.marked(_label(found), [found["marks"]])
            table.rows.append([cell, name(source), *numbers, str(attack.get("epochs", ""))])
            strips["{}: RMSE {}, SSIM {}".format(name(source), *numbers)] = attack["png"]
        figure = strips_figure(strips)
        title = f"Reconstructions: {_label(found)}"
        caption = "Eight evaluation images drawn at random. The scores are over all of them."
        plots.append(Plot(f"reconstruction-{index}", title, caption, figure, [found["marks"]]))
    return [*plots, table]


ANALYSES = {
    "geometry": geometry,
    "bound": bound,
    "traffic": traffic,
    "reconstruction": reconstruction,
}
