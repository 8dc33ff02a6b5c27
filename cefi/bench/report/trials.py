"""What `cefi tune` has tried, and the best of it for each method."""

import pandas as pd

from cefi.bench.report.members import OWN_AND_ALL
from cefi.bench.report.statistics import select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import name, number
from cefi.bench.results.reader import CELL, groups


def trials(metrics: pd.DataFrame) -> tuple[Table, Table]:
    """Each method's best trial, and all of them."""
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
    every = Table("trials", "Every trial", caption, ["Method", "Settings", "Own", "All", "Score"])
    for key, rows in groups(metrics, ["method"]):
        method, scores = key["method"], {}
        for trial in rows["ablation"].unique():
            by_cell = select(rows, method, "", trial).groupby(CELL)[["own", "accuracy"]].mean()
            if len(by_cell) == rows.groupby(CELL).ngroups:  # or it has failed somewhere
                settings, sides = trial.partition(" with ")[2] or "as it is", by_cell.mean()
                scores[settings] = sides.mean()
                every.rows.append([name(method), settings, *map(number, [*sides, sides.mean()])])
        if len(scores) > 1:
            top = max(scores, key=scores.__getitem__)
            usual = number(scores["as it is"]) if "as it is" in scores else ""
            best.rows.append([name(method), str(len(scores)), usual, number(scores[top]), top])
    return best, every
