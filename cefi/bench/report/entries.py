"""Makes a table's entries from rows of results, and has the captions that explain them."""

import pandas as pd

from cefi.bench.report.marks import Marks
from cefi.bench.report.statistics import Estimate
from cefi.bench.report.table import Number, Text, Unit

BOLD = "Bold is a best whose lead over each other lies outside its 95% interval."
PAIRED = (
    "Differences are taken within a seed and an origin. ± is a 95% interval over seeds, and over "
    "the test rows where the results have their folds; one seed gives none."
)
OWN_AND_ALL = (
    "Own is the accuracy at the origin's own site, or else on test rows that are weighted to its "
    "own mix of classes. All is the accuracy on everybody's test rows."
)
# Further scores of a method, by their columns' titles.
FURTHER_METRICS = {
    "AUC": "auc",
    "Own AUC": "site_auc",
    "Log loss": "log_loss",
    "Own log loss": "site_log_loss",
}


def label(text: str, rows: pd.DataFrame) -> Text:
    """Names a row or a column, with the marks of the results in it."""
    return Text(text, Marks.of(rows))


def count(value: float) -> Number:
    return Number(int(value), Unit.COUNT)


def mean(rows: pd.DataFrame, column: str, unit: Unit = Unit.SCORE) -> Number | None:
    """Averages a column. None if no row has it."""
    value = rows[column].mean()
    return None if pd.isna(value) else Number(float(value), unit)


def spread(rows: pd.DataFrame, over: str, metric: str = "accuracy") -> Number | None:
    """Averages a metric, with the standard deviation of its means by "seed" or by "origin"."""
    means = rows.groupby(over)[metric].mean().dropna()
    if means.empty:
        return None
    deviation = float(means.std()) if len(means) > 1 else None
    return Number(float(rows[metric].mean()), deviation=deviation)


def gain(estimate: Estimate | None) -> Number | None:
    if estimate is None:
        return None
    return Number(estimate.mean, Unit.GAIN, half_width=estimate.half_width)
