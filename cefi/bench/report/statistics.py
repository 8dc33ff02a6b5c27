"""Means, spreads and paired differences. Seeds are replicates; origin devices are not."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import stats

from cefi.bench.results.reader import CELL
from cefi.core.registry import PAPER_RULES

DEFAULT_RULE = "min_energy"
OWN = ("own", "site_accuracy", "mix_accuracy")
LOSSES = ("log_loss", "site_log_loss")  # of which less is better
FOLDS = {"accuracy": "folds", "log_loss": "loss_folds", "site_log_loss": "site_loss_folds"}
Name = TypeVar("Name")


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, with the half-width of its 95% t-interval. One seed gives none."""

    mean: float
    half_width: float | None

    @classmethod
    def of(cls, by_seed: Iterable[float]) -> "Estimate":
        values = np.array(list(by_seed), float)
        if len(values) < 2:
            return cls(float(values.mean()), None)
        error = values.std(ddof=1) / np.sqrt(len(values))
        return cls(float(values.mean()), float(_t_quantile(len(values) - 1) * error))

    @property
    def is_above_zero(self) -> bool:
        return self.half_width is not None and self.mean - self.half_width > 1e-9

    @property
    def is_below_zero(self) -> bool:
        return Estimate(-self.mean, self.half_width).is_above_zero


@cache
def _t_quantile(freedom: int) -> float:
    return float(stats.t.ppf(0.975, freedom))


@dataclass(frozen=True)
class Scores:
    """One method's scores by one metric.

    Attributes:
        values: by seed and origin.
        folds: the same, with a column for each tenth of the test rows. None if not recorded.
    """

    values: "pd.Series[float]"
    folds: pd.DataFrame | None

    @classmethod
    def of(cls, rows: pd.DataFrame, metric: str = "accuracy") -> "Scores":
        values = rows[metric].to_numpy(float)
        has = ~np.isnan(values)
        index = pd.MultiIndex.from_arrays(
            [rows["seed"].to_numpy()[has], rows["origin"].to_numpy()[has]], names=["seed", "origin"]
        )
        texts = _recorded_folds(rows, metric)[has]
        folds = None
        if len(texts) and all(texts):
            folds = pd.DataFrame(np.array([text.split() for text in texts], float), index)
        return cls(pd.Series(values[has], index), folds)

    @classmethod
    def over_cells(cls, cells: Sequence["Scores"]) -> "Scores":
        """Joins cells so that they count alike: each is one origin, with its means by seed."""
        names = ["origin", "seed"]
        means = {k: cell.values.groupby("seed").mean() for k, cell in enumerate(cells)}
        folds = {
            k: cell.folds.groupby("seed").mean()
            for k, cell in enumerate(cells)
            if cell.folds is not None
        }
        has_folds = len(folds) == len(cells)
        return cls(
            pd.concat(means, names=names), pd.concat(folds, names=names) if has_folds else None
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    def gains_over(self, other: "Scores") -> "pd.Series[float]":
        """Subtracts the other's scores, for each seed and origin that both have."""
        return (self.values - other.values).dropna()

    def lead_over(self, other: "Scores") -> Estimate | None:
        """Estimates the mean gain. The interval is over seeds, and over folds if both have them."""
        if not len(self) or not len(other):
            return None
        gains = self.gains_over(other)
        if gains.empty:
            return None
        seeds = Estimate.of(gains.groupby("seed").mean())
        if seeds.half_width is None or self.folds is None or other.folds is None:
            return seeds
        by_fold = Estimate.of((self.folds - other.folds).dropna().mean())
        return Estimate(seeds.mean, float(np.hypot(seeds.half_width, by_fold.half_width or 0)))


def _recorded_folds(rows: pd.DataFrame, metric: str) -> np.ndarray:
    """Finds each row's scores by fold, as the results folder has them, or "" if it has none."""
    if metric in FOLDS:
        return rows[FOLDS[metric]].to_numpy()
    if metric in OWN:
        is_own = rows[metric].to_numpy() == rows["own"].to_numpy()
        return np.where(is_own, rows["own_folds"].to_numpy(), "")
    return np.full(len(rows), "")


def select(rows: pd.DataFrame, method: str, rule: str = "", ablation: str = "") -> pd.DataFrame:
    """Picks one method's rows: under `rule`, or else its only rule, or else the paper's default."""
    is_own = ((rows["method"] == method) & (rows["ablation"] == ablation)).to_numpy()
    named = rows["rule"].to_numpy()
    rules = [name for name in dict.fromkeys(named[is_own]) if name != "oracle"]
    if not rule and rules:
        preferred = "soft_vote" if method == "input_sharing" else DEFAULT_RULE
        rule = preferred if preferred in rules else rules[0]
    return rows.iloc[np.flatnonzero(is_own & (named == rule))]


def best_rule(rows: pd.DataFrame) -> pd.DataFrame:
    """Picks `cefi` under the most accurate of the paper's rules. That hindsight favours `cefi`."""
    ours = rows[(rows["method"] == "cefi") & (rows["ablation"] == "")]
    means = ours[ours["rule"].isin(PAPER_RULES)].groupby("rule", sort=False)["accuracy"].mean()
    return select(rows, "cefi", str(means.idxmax())) if len(means) else ours.iloc[:0]


def gains(
    rows: pd.DataFrame, baseline: pd.DataFrame, metric: str = "accuracy"
) -> "pd.Series[float]":
    """Subtracts the baseline's scores, for each seed and origin that both have."""
    ours, theirs = (part.set_index(["seed", "origin"])[metric] for part in (rows, baseline))
    return (ours - theirs).dropna()


def gains_by_seed(rows: pd.DataFrame, baseline: pd.DataFrame) -> "pd.Series[float]":
    return gains(rows, baseline).groupby("seed").mean()


def paired(rows: pd.DataFrame, baseline: pd.DataFrame, metric: str = "accuracy") -> Estimate | None:
    """Estimates the mean of `rows` less `baseline`, taken within a seed and an origin."""
    return Scores.of(rows, metric).lead_over(Scores.of(baseline, metric))


def leaders(rivals: Mapping[Name, Scores], metric: str = "accuracy") -> list[Name]:
    """Finds the best, and those that it does not beat outside the interval. One seed beats none."""
    ran = {name: scores for name, scores in rivals.items() if len(scores)}
    if len(ran) < 2:
        return []
    is_loss = metric in LOSSES
    best = (min if is_loss else max)(ran.values(), key=lambda scores: scores.mean)
    found = []
    for name, scores in ran.items():
        lead = scores.lead_over(best) if is_loss else best.lead_over(scores)
        if not (lead and lead.is_above_zero):
            found.append(name)
    return found


def by_seed(rows: pd.DataFrame, column: str = "accuracy") -> "pd.Series[float]":
    return rows.groupby("seed")[column].mean()


def curve(rows: pd.DataFrame, x: str, y: str = "accuracy") -> pd.DataFrame:
    """Gives the `mean` of `y` at each `x`, and its `half_width`, which is NaN for one seed."""
    found = {at: vars(Estimate.of(by_seed(part, y))) for at, part in rows.groupby(x)}
    return pd.DataFrame(found.values(), list(found), ["mean", "half_width"], dtype=float)


def commonest_shares(label_counts: pd.DataFrame) -> "pd.Series[float]":
    """Gives each cell's accuracy to expect of always naming its private data's commonest class."""
    counts = label_counts.groupby([*CELL, "class"])["samples"].sum().groupby(CELL)
    return (counts.max() / counts.sum()).rename("commonest_share")


def excluded_nothing(rows: pd.DataFrame) -> bool:
    """Says whether OOD exclusion was asked for and removed no sample, so that it was not tried."""
    return bool((rows["excluded_share"] == 0).all())
