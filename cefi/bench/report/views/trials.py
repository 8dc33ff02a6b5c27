"""What `cefi tune` has tried, and the best of it for each method."""

import pandas as pd

from cefi.bench.report.entries import OWN_AND_ALL, count
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.statistics import select
from cefi.bench.report.table import Number, Table
from cefi.bench.results.reader import CELL, groups

UNCHANGED = "as it is"


def trials(metrics: pd.DataFrame, names: MethodNames) -> tuple[Table, Table]:
    """Makes a table of each method's best trial, and one of all trials."""
    caption = (
        "On dev splits, as the mean over the cells in which the method ran. The score is the mean "
        f"of Own and All. {OWN_AND_ALL}"
    )
    best = Table(
        "best-trials",
        "Each method's best settings, on dev splits",
        caption,
        ["Method", "Trials", "As it is", "Best", "Settings"],
    )
    header = ["Method", "Settings", "Own", "All", "Score"]
    every = Table("trials", "Every trial", caption, header, naming=2)
    for key, rows in groups(metrics, ["method"]):
        method, scores = key["method"], dict[str, Number]()
        for trial in rows["ablation"].unique():
            by_cell = select(rows, method, "", trial).groupby(CELL)[["own", "accuracy"]].mean()
            if len(by_cell) == rows.groupby(CELL).ngroups:  # or it has failed somewhere
                settings, sides = trial.partition(" with ")[2] or UNCHANGED, by_cell.mean()
                scores[settings] = Number(sides.mean())
                every.add(names.label(method), settings, *map(Number, sides), scores[settings])
        if len(scores) > 1:
            top = max(scores, key=lambda settings: scores[settings].value)
            usual = scores.get(UNCHANGED)
            best.add(names.label(method), count(len(scores)), usual, scores[top], top)
    return best, every
