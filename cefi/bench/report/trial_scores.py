"""How each of a method's trials under `cefi tune` has scored."""

import pandas as pd

from cefi.bench.report.statistics import select
from cefi.bench.results.reader import CELL


def trial_scores(metrics: pd.DataFrame, method: str) -> dict[str, "pd.Series[float]"]:
    """Each trial's accuracy on own rows and on all, as means over the cells.

    The method as it is has the name "". A trial that has failed in any cell is left out.
    """
    rows, scores = metrics[metrics["method"] == method], {}
    for trial in rows["ablation"].unique():
        by_cell = select(rows, method, "", trial).groupby(CELL)[["own", "accuracy"]].mean()
        if len(by_cell) == rows.groupby(CELL).ngroups:
            scores[trial] = by_cell.mean()
    return scores
