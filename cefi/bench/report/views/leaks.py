"""Tables and figures of the attacks. Each score stands beside that of receiving nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.ticker import NullFormatter, ScalarFormatter

from cefi.bench.plan.digest import digest
from cefi.bench.report.entries import mean
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.render.canvas import Canvas, band
from cefi.bench.report.render.figure import INTERVALS, Plot
from cefi.bench.report.statistics import curve
from cefi.bench.report.table import Entry, Number, Table, Text, Unit
from cefi.bench.report.views.analyses import strips_figure
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, groups

REFERENCES = {
    "nothing": "Received nothing: the mean",
    "class_mean": "Told the class: its mean",
    "original": "The query itself",
}
MEASURES = {
    "ssim": "SSIM",
    "rmse": "RMSE",
    "variance_recovered": "Variance recovered",
    "classifier_accuracy": "Classified rightly",
}
RATES = {"tpr_at_1%": "Found at 1%", "tpr_at_0.1%": "Found at 0.1%"}
WHO = ["method", "ablation", "defence", "attack"]
NAMING = ["Cell", "Method", "Defence", "Attack"]
MOST_PICTURES = 4
SSIM = (
    "SSIM is how alike two images look, and the variance recovered is how much of what tells "
    "queries apart the attack has found; 1 is a perfect copy by either."
)
LIRA = (
    "LiRA is an attack that fits the federation with and without a record, to learn what that "
    "record's presence looks like."
)
NEAREST_RECORD = (
    " The attack by the nearest record does the same with a record's distance from the rows that "
    "the device has made up or scored."
)
COPYING = (
    "The share of queries on which a peer's copy gives the label of the victim's own model, by "
    "the number of shared samples that the victim has scored. One who received nothing has its "
    "own model, or the victim's commonest label, whichever agrees more."
)


def anchor(record: Mapping[Any, Any]) -> str:
    """Names the row of a table of attacks that has this record."""
    return digest([str(record[column]) for column in (*CELL, *WHO)])[:8]


def attack_name(attack: str) -> str:
    return "LiRA" if attack == "lira" else attack.replace("_", " ")


def _method(who: dict[str, Any], names: MethodNames) -> str:
    is_plain = who["ablation"] in ("", who["defence"])
    return names.label(who["method"], "" if is_plain else who["ablation"])


def _attacks(
    key: dict[str, Any], cell: pd.DataFrame, names: MethodNames
) -> Iterator[tuple[list[Entry], str, pd.DataFrame]]:
    """Yields each attack on each method of a cell: its row's name, its anchor and its records."""
    for who, rows in groups(cell, WHO):
        method = Text(_method(who, names), Marks.of(rows).beside_defence())
        defence = "" if who["defence"] == "none" else who["defence"]
        yield [describe(key), method, defence, attack_name(who["attack"])], anchor(key | who), rows


def _score(rows: pd.DataFrame, metric: str, column: str = "value") -> Number | None:
    return mean(rows[rows["metric"] == metric], column)


def rate(rows: pd.DataFrame, metric: str, digits: int = 2) -> Number | None:
    """Gives the share of members that an attack finds, with its interval."""
    rows = rows[rows["metric"] == metric]
    if rows.empty:
        return None
    bounds = (rows["low"].mean(), rows["high"].mean()) if rows["low"].notna().all() else None
    return Number(rows["value"].mean(), Unit.SHARE, digits, bounds=bounds)


def reconstructions(privacy: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "leaks",
        "Queries, rebuilt from what a peer received",
        "Means over seeds. Under a method that sends nothing for a query, an attack is left with "
        "the mean. The classifier is a kernel regression on raw samples, the same for all rows. "
        + SSIM,
        [*NAMING, *MEASURES.values()],
        naming=len(NAMING),
    )
    for key, cell in groups(privacy[privacy["goal"] == "reconstruction"], CELL):
        for attack, title in REFERENCES.items():
            rows = cell[cell["attack"] == attack]
            table.add(describe(key), "", "", title, *(_score(rows, m) for m in MEASURES))
        for name, row, rows in _attacks(key, cell[~cell["attack"].isin(REFERENCES)], names):
            table.add(*name, *(_score(rows, metric) for metric in MEASURES), anchor=row)
    return [table.without_empty_columns()]


def attributes(privacy: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "attribute",
        "A query's hidden attribute: its group, such as the subject",
        "The share of queries whose group the attack names. It is granted the groups of the shared "
        "samples. One who received nothing names the commonest.",
        [*NAMING, "Named rightly", "Received nothing"],
        naming=len(NAMING),
    )
    for key, cell in groups(privacy[privacy["goal"] == "attribute"], CELL):
        for name, _, rows in _attacks(key, cell, names):
            table.add(*name, _score(rows, "accuracy"), _score(rows, "accuracy", "baseline"))
    return [table.without_empty_columns()]


def membership(privacy: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "membership",
        "Membership of a device's training records",
        "The share of members found where 1% or 0.1% of the others are accused, with a 95% "
        "interval over records. One who received nothing finds 1% and 0.1%. A mechanism whose ε "
        "were under the least ε could not have allowed the attack's success, at 95% confidence. "
        + LIRA
        + NEAREST_RECORD * ("nearest_record" in set(privacy["attack"])),
        [*NAMING, "Trials", *RATES.values(), "Least ε"],
        naming=len(NAMING),
    )
    for key, cell in groups(privacy[privacy["goal"] == "membership"], CELL):
        for name, row, rows in _attacks(key, cell, names):
            least = _score(rows, "least_epsilon")
            table.add(
                *name,
                mean(rows, "samples", Unit.COUNT),
                *(rate(rows, metric) for metric in RATES),
                least and Number(least.value, digits=2),
                anchor=row,
            )
    return [table.without_empty_columns()]


def extraction(privacy: pd.DataFrame, names: MethodNames) -> list[Table]:
    privacy = privacy[privacy["goal"] == "extraction"]
    counts = sorted(privacy["answers"].unique())
    header = [*NAMING, "Nothing", *(f"{count:.0f}" for count in counts)]
    table = Table("extraction", "Copying a classifier", COPYING, header, naming=len(NAMING))
    for key, cell in groups(privacy, CELL):
        for name, row, rows in _attacks(key, cell, names):
            scores = (mean(rows[rows["answers"] == count], "value") for count in counts)
            table.add(*name, _score(rows, "agreement", "baseline"), *scores, anchor=row)
    return [table.without_empty_columns()]


def extraction_curves(privacy: pd.DataFrame, canvas: Canvas) -> list[Plot]:
    privacy, names = privacy[privacy["goal"] == "extraction"], canvas.names
    cells = list(groups(privacy, CELL))
    if not cells:
        return []
    figure, grid = canvas.panels(len(cells), 6)
    for axes, (key, cell) in zip(grid, cells, strict=True):
        axes.axhline(cell["baseline"].mean(), color="grey", linestyle=":", label="received nothing")
        drawn: list[str] = []
        for who, rows in groups(cell, WHO):
            method, words = who["method"], [_method(who, names)]
            if who["defence"] != "none":
                words.append(who["defence"])
            if cell["attack"].nunique() > 1:
                words.append(attack_name(who["attack"]))
            # Each further curve of one method has a dot more between its dashes.
            dashes = (4, 1, *[1, 1] * (drawn.count(method) - 1)) if method in drawn else ()
            drawn.append(method)
            style = {"color": names.colour(method), "marker": names.marker(method)}
            means = curve(rows, "answers", "value")
            band(axes, means, dashes=dashes, label=", ".join(words), **style)
        axes.set(xscale="log", xlabel="answers", ylabel="agreement with the victim", ylim=(0, 1))
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        canvas.set_title(axes, describe(key))
    canvas.legend(figure)
    marks = Marks.of(privacy).beside_defence()
    return [Plot("extraction", "Copying a classifier", COPYING + INTERVALS, figure, marks)]


def pictures(analyses: list[dict[str, Any]], canvas: Canvas) -> list[Plot]:
    """Draws some queries beside what each attack has rebuilt of them."""
    plots = []
    shown = [found for found in analyses if "strips" in found["result"]][:MOST_PICTURES]
    for index, found in enumerate(shown, 1):
        strips = found["result"]["strips"]
        order = dict.fromkeys(["original", *REFERENCES, *strips])
        titled = {REFERENCES.get(key, f"Attack: {key}"): strips[key] for key in order}
        title = f"Rebuilt queries: {describe(found)}, {canvas.names.label(found['method'])}"
        caption = f"Eight queries drawn at random, with seed {found['seed']} and no defence."
        figure, marks = strips_figure(titled, canvas), Marks.parse([found["marks"]])
        plots.append(Plot(f"rebuilt-{index}", title, caption, figure, marks))
    return plots
