"""Tables and figures of the analyses: geometry, the bound, traffic and reconstruction."""

import io
from base64 import b64decode
from collections.abc import Sequence

from matplotlib.figure import Figure
from PIL import Image

from cefi.bench.report.entries import count
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.paper import published
from cefi.bench.report.paper.costs import COSTS, Analysis, costs_of, is_of_cefi, unit_of
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.table import Number, Table, Text, Unit
from cefi.bench.report.views.tsne import tsne_figure
from cefi.bench.report.wording import describe, name

# By its key in the result: a column's title, its unit and its digits.
BOUND_COLUMNS = {
    "epsilon": ("ε", Unit.SCORE, 2),
    "mean_distance": ("Mean distance", Unit.SCORE, 2),
    "lipschitz": ("L", Unit.SCORE, 2),
    "meets_eq11": ("Meets Eq. 11", Unit.SHARE, 1),
    "meets_eq11_per_sample": ("With its own distance", Unit.SHARE, 1),
    "label_unchanged": ("Label unchanged", Unit.SHARE, 1),
}


def _named(found: Analysis, names: MethodNames) -> Text:
    method = [] if is_of_cefi(found) else [names.label(found["method"])]
    text = ", ".join([describe(found), *method, f"seed {found['seed']}"])
    return Text(text, Marks.parse([found["marks"]]))


def geometry(analyses: Sequence[Analysis], names: MethodNames) -> list[Table]:
    table = Table(
        "geometry",
        "How well the devices' spaces agree",
        "Retrieval is how often a sample's nearest neighbour in another device's space is the same "
        "sample. Linear CKA ignores rotations. Both are means over pairs of devices.",
        ["Cell", "Space", "Samples", "Retrieval", "CKA"],
        naming=2,
    )
    for found in analyses:
        samples = count(len(found["result"]["labels"]))
        for space, panel in found["result"]["panels"].items():
            if "cka" in panel:
                scores = Number(panel["retrieval"]), Number(panel["cka"])
                table.add(_named(found, names), name(space), samples, *scores)
    return [table]


def tsne(analyses: Sequence[Analysis], canvas: Canvas) -> list[Plot]:
    plots = []
    for index, found in enumerate(analyses, 1):
        figure, caption = tsne_figure(found["result"], canvas)
        cell = _named(found, canvas.names)
        plots.append(Plot(f"tsne-{index}", f"t-SNE: {cell}", caption, figure, cell.marks))
    return plots


def bound(analyses: Sequence[Analysis], names: MethodNames) -> list[Table]:
    table = Table(
        "bound",
        "The bound on an embedding's error, measured",
        "ε is the largest distance between two devices' embeddings of one sample, L the largest CO "
        "layer's Lipschitz bound, and λ is 1/2. Shares are over samples and pairs of devices.",
        ["Cell", *(title for title, _, _ in BOUND_COLUMNS.values())],
    )
    for found in analyses:
        result = found["result"]
        numbers = [
            Number(result[k], unit, digits) for k, (_, unit, digits) in BOUND_COLUMNS.items()
        ]
        table.add(_named(found, names), *numbers)
    return [table]


def traffic(analyses: Sequence[Analysis], names: MethodNames, has_paper: bool) -> list[Table]:
    table = Table(
        "traffic",
        "Communication",
        "From the ledgers and real PNG sizes. Converged is the first epoch by which the "
        "loss has made 99% of its fall from the first epoch to its lowest.",
        ["Cell", "Quantity", "Ours", "Paper", "Difference"],
        naming=2,
    )
    for found in analyses:
        costs = costs_of(found)
        for key, title in COSTS.items():
            if key not in costs:
                continue
            unit = unit_of(key)
            theirs = published.lookup(found, key) if has_paper and is_of_cefi(found) else None
            table.add(
                _named(found, names),
                title,
                Number(costs[key], unit, deviation=costs.get(f"{key}_std")),
                Number(theirs.value, unit) if theirs else None,
                Number(costs[key] - theirs.value, unit) if theirs else None,
            )
    return [table.without_empty_columns()]


def reconstruction(analyses: Sequence[Analysis], names: MethodNames) -> list[Table]:
    table = Table(
        "reconstruction",
        "The reconstruction attack",
        "A decoder learns from the shared set to turn a device's features or embeddings back into "
        "images, and is scored on the evaluation set. An attack has learnt something only if it "
        "beats the mean image. The paper has RMSE 0.20 to 0.23 and SSIM under 0.17 on CIFAR-10.",
        ["Cell", "From", "RMSE", "SSIM", "Epochs"],
        naming=2,
    )
    for found in analyses:
        for source, attack in found["result"]["attacks"].items():
            epochs = count(attack["epochs"]) if "epochs" in attack else None
            scores = Number(attack["rmse"]), Number(attack["ssim"])
            table.add(_named(found, names), name(source), *scores, epochs)
    return [table]


def reconstructed_images(analyses: Sequence[Analysis], canvas: Canvas) -> list[Plot]:
    plots = []
    for index, found in enumerate(analyses, 1):
        strips = {"Originals": found["result"]["originals"]}
        for source, attack in found["result"]["attacks"].items():
            title = f"{name(source)}: RMSE {attack['rmse']:.3f}, SSIM {attack['ssim']:.3f}"
            strips[title] = attack["png"]
        cell, figure = _named(found, canvas.names), strips_figure(strips, canvas)
        title = f"Reconstructions: {cell}"
        caption = "Eight evaluation images drawn at random. The scores are over all of them."
        plots.append(Plot(f"reconstruction-{index}", title, caption, figure, cell.marks))
    return plots


def strips_figure(strips: dict[str, str], canvas: Canvas) -> Figure:
    """Draws rows of images, each a PNG in base64, under their titles."""
    figure, grid = canvas.panels(len(strips), 6, 1.0, 1)
    for axes, (title, strip) in zip(grid, strips.items(), strict=True):
        axes.imshow(Image.open(io.BytesIO(b64decode(strip))).convert("RGB"), interpolation="none")
        axes.set_axis_off()
        canvas.set_title(axes, title, 80)
    return figure
