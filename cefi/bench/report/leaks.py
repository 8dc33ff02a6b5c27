"""Tables and figures of the attacks. Each score stands beside that of receiving nothing."""

from typing import Any

import pandas as pd
from matplotlib.ticker import NullFormatter, ScalarFormatter

from cefi.bench.report.analyses import strips_figure
from cefi.bench.report.figure import INTERVALS, Plot, band, legend, panels, set_title
from cefi.bench.report.palette import Palette
from cefi.bench.report.statistics import curve
from cefi.bench.report.table import Table
from cefi.bench.report.wording import beside_defence, describe, name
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
WHO = ["method", "ablation", "defence"]
MOST_PICTURES = 4
SSIM = (
    "SSIM is how alike two images look, and the variance recovered is how much of what tells "
    "queries apart the attack has found; 1 is a perfect copy by either."
)
LIRA = (
    "LiRA is an attack that fits the federation with and without a record, to learn what that "
    "record's presence looks like."
)


def _who(table: Table, key: dict[str, Any], rows: pd.DataFrame) -> list[str]:
    variant = "" if key["ablation"] in ("", key["defence"]) else f", {key['ablation']}"
    method = table.marked(name(key["method"]) + variant, beside_defence(rows["marks"]))
    return [method, "" if key["defence"] == "none" else key["defence"]]


def _mean(rows: pd.DataFrame, metric: str, column: str = "value", form: str = ".3f") -> str:
    values = rows.loc[rows["metric"] == metric, column]
    return format(round(values.mean(), 6) + 0, form) if len(values) else ""


def reconstructions(privacy: pd.DataFrame) -> list[Table]:
    table = Table(
        "leaks",
        "Queries, rebuilt from what a peer received",
        "Means over seeds. Under a method that sends nothing for a query, an attack is left with "
        "the mean. The classifier is a kernel regression on raw samples, the same for all rows. "
        + SSIM,
        ["Cell", "Method", "Defence", "Attack", *MEASURES.values()],
    )
    for key, cell in groups(privacy[privacy["goal"] == "reconstruction"], CELL):
        label = describe(key)
        for attack, title in REFERENCES.items():
            rows = cell[cell["attack"] == attack]
            table.rows.append([label, "", "", title, *(_mean(rows, m) for m in MEASURES)])
            label = ""
        for who, rows in groups(cell[~cell["attack"].isin(REFERENCES)], [*WHO, "attack"]):
            numbers = [_mean(rows, metric) for metric in MEASURES]
            table.rows.append(["", *_who(table, who, rows), who["attack"], *numbers])
    return [table.without_empty_columns()]


def attributes(privacy: pd.DataFrame) -> list[Table]:
    table = Table(
        "attribute",
        "A query's hidden attribute: its group, such as the subject",
        "The share of queries whose group the attack names. It is granted the groups of the shared "
        "samples. One who received nothing names the commonest.",
        ["Cell", "Method", "Defence", "Attack", "Named rightly", "Received nothing"],
    )
    for key, cell in groups(privacy[privacy["goal"] == "attribute"], CELL):
        for index, (who, rows) in enumerate(groups(cell, [*WHO, "attack"])):
            numbers = [_mean(rows, "accuracy", column) for column in ("value", "baseline")]
            label = "" if index else describe(key)
            table.rows.append([label, *_who(table, who, rows), who["attack"], *numbers])
    return [table.without_empty_columns()]


def membership(privacy: pd.DataFrame) -> list[Table]:
    table = Table(
        "membership",
        "Membership of a device's training records",
        "The share of members found where 1% or 0.1% of the others are accused, with a 95% "
        "interval over records. One who received nothing finds 1% and 0.1%. A mechanism whose ε "
        "were under the least ε could not have allowed the attack's success, at 95% confidence. "
        + LIRA,
        ["Cell", "Method", "Defence", "Attack", "Trials", *RATES.values(), "Least ε"],
    )
    for key, cell in groups(privacy[privacy["goal"] == "membership"], CELL):
        for index, (who, rows) in enumerate(groups(cell, [*WHO, "attack"])):
            rates = [
                "{} ({} to {})".format(
                    *(_mean(rows, m, c, ".2%") for c in ("value", "low", "high"))
                )
                for m in RATES
            ]
            about = ["" if index else describe(key), *_who(table, who, rows), who["attack"]]
            trials = _mean(rows, "least_epsilon", "samples", ".0f")
            table.rows.append([*about, trials, *rates, _mean(rows, "least_epsilon", form=".2f")])
    return [table.without_empty_columns()]


def extraction(privacy: pd.DataFrame, palette: Palette) -> list[Table | Plot]:
    privacy = privacy[privacy["goal"] == "extraction"]
    if privacy.empty:
        return []
    counts = sorted(privacy["answers"].unique())
    caption = (
        "The share of queries on which a peer's copy gives the label of the victim's own model, by "
        "the number of shared samples that the victim has scored. One who received nothing has its "
        "own model, or the victim's commonest label, whichever agrees more."
    )
    header = ["Cell", "Method", "Defence", "Attack", "Nothing", *(f"{n:.0f}" for n in counts)]
    table, cells = (
        Table("extraction", "Copying a classifier", caption, header),
        list(groups(privacy, CELL)),
    )
    figure, grid = panels(len(cells), 6)
    for axes, (key, cell) in zip(grid, cells, strict=True):
        axes.axhline(cell["baseline"].mean(), color="grey", linestyle=":", label="received nothing")
        lines = list(groups(cell, [*WHO, "attack"]))
        for index, (who, rows) in enumerate(lines):
            means, about = curve(rows, "answers", "value"), _who(table, who, rows)
            numbers = [f"{means['mean'][n]:.3f}" if n in means.index else "" for n in counts]
            nothing, label = _mean(rows, "agreement", "baseline"), "" if index else describe(key)
            table.rows.append([label, *about, who["attack"], nothing, *numbers])
            words = [
                name(who["method"]),
                about[1],
                who["attack"] if cell["attack"].nunique() > 1 else "",
            ]
            earlier = sum(other["method"] == who["method"] for other, _ in lines[:index])
            dashes = (4, 1, *[1, 1] * (earlier - 1)) if earlier else ()
            style = {
                "color": palette.colour(who["method"]),
                "marker": palette.marker(who["method"]),
            }
            band(axes, means, dashes=dashes, label=", ".join(filter(None, words)), **style)
        axes.set(xscale="log", xlabel="answers", ylabel="agreement with the victim", ylim=(0, 1))
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        set_title(axes, describe(key))
    legend(figure)
    plot = Plot(
        "extraction", table.title, caption + INTERVALS, figure, beside_defence(privacy["marks"])
    )
    return [plot, table.without_empty_columns()]


def pictures(analyses: list[dict[str, Any]]) -> list[Plot]:
    plots = []
    shown = [found for found in analyses if "strips" in found["result"]][:MOST_PICTURES]
    for index, found in enumerate(shown, 1):
        strips = found["result"]["strips"]
        order = dict.fromkeys(["original", *REFERENCES, *strips])
        figure = strips_figure(
            {REFERENCES.get(key, f"Attack: {key}"): strips[key] for key in order}
        )
        title = f"Rebuilt queries: {describe({**found, 'method': ''})}, {name(found['method'])}"
        caption = f"Eight queries drawn at random, with seed {found['seed']} and no defence."
        plots.append(Plot(f"rebuilt-{index}", title, caption, figure, [found["marks"]]))
    return plots
