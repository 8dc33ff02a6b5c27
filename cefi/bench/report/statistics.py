"""Means, spreads and paired differences. Seeds are replicates; origin devices are not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import stats

from cefi.bench.report.wording import number
from cefi.core.registry import PAPER_RULES

DEFAULT_RULE = "min_energy"
BOLD = " Bold is a best whose lead over each other lies outside its 95% interval."
OWN = ("own", "site_accuracy", "mix_accuracy")
PAIRED = (
    "Differences are taken within a seed and an origin. ± is a 95% interval over seeds, and over "
    "the test rows where the results have their folds; one seed gives none."
)
Name = TypeVar("Name")


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, with the half-width of its 95% t-interval. One seed gives none."""

    mean: float
    half_width: float | None

    @classmethod
    def of(cls, by_seed: Iterable[float]) -> "Estimate":
        values = pd.Series(list(by_seed), dtype=float)
        if len(values) < 2:
            return cls(values.mean(), None)
        return cls(values.mean(), stats.t.ppf(0.975, len(values) - 1) * values.sem())

    @property
    def is_above_zero(self) -> bool:
        return self.half_width is not None and self.mean - self.half_width > 1e-9

    @property
    def is_below_zero(self) -> bool:
        return Estimate(-self.mean, self.half_width).is_above_zero

    def text(self, sign: str = "", digits: int = 3) -> str:
        interval = "" if self.half_width is None else f" ± {self.half_width:.{digits}f}"
        return number(self.mean, sign, digits) + interval

    def __str__(self) -> str:
        return self.text("+")


def select(rows: pd.DataFrame, method: str, rule: str = "", ablation: str = "") -> pd.DataFrame:
    """One method's rows: under `rule`, or else its only rule, or else the paper's default."""
    methods, ablations, named = (rows[c].to_numpy() for c in ("method", "ablation", "rule"))
    is_own = (methods == method) & (ablations == ablation)
    rules = [name for name in dict.fromkeys(named[is_own]) if name != "oracle"]
    if not rule and rules:
        preferred = "soft_vote" if method == "input_sharing" else DEFAULT_RULE
        rule = preferred if preferred in rules else rules[0]
    return rows.iloc[np.flatnonzero(is_own & (named == rule))]


def best_rule(rows: pd.DataFrame) -> pd.DataFrame:
    """`cefi` under the best of the paper's rules, chosen with hindsight, which favours `cefi`."""
    ours = rows[(rows["method"] == "cefi") & (rows["ablation"] == "")]
    means = ours[ours["rule"].isin(PAPER_RULES)].groupby("rule", sort=False)["accuracy"].mean()
    return select(rows, "cefi", str(means.idxmax())) if len(means) else ours.iloc[:0]


def gains(rows: pd.DataFrame, baseline: pd.DataFrame) -> "pd.Series[float]":
    """Accuracy less the baseline's, for each seed and origin that both have."""
    ours, theirs = (part.set_index(["seed", "origin"])["accuracy"] for part in (rows, baseline))
    return (ours - theirs).dropna()


def gains_by_seed(rows: pd.DataFrame, baseline: pd.DataFrame) -> "pd.Series[float]":
    return gains(rows, baseline).groupby("seed").mean()


def paired(rows: pd.DataFrame, baseline: pd.DataFrame) -> Estimate | None:
    """Its interval is over the seeds, and over the test rows too where the results have folds."""
    if not len(found := gains_by_seed(rows, baseline)):
        return None
    seeds = Estimate.of(found)
    if seeds.half_width is None or not all(part["folds"].all() for part in (rows, baseline)):
        return seeds
    by_fold = (folds(rows) - folds(baseline)).dropna().mean()
    return Estimate(
        seeds.mean, float(np.hypot(seeds.half_width, Estimate.of(by_fold).half_width or 0))
    )


def folds(rows: pd.DataFrame) -> pd.DataFrame:
    """A column for each tenth of the test rows."""
    values = np.array([text.split() for text in rows["folds"]], float)
    return pd.DataFrame(values, pd.MultiIndex.from_frame(rows[["seed", "origin"]]))


def on(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Those that have `metric`, with it in place of the accuracy, which all else here reads."""
    if metric == "accuracy":
        return rows
    own_folds = rows["own_folds"].where((rows[metric] == rows["own"]) & (metric in OWN), "")
    return rows.assign(accuracy=rows[metric], folds=own_folds).dropna(subset="accuracy")


def leaders(rivals: Mapping[Name, pd.DataFrame]) -> list[Name]:
    """The best, and those that it does not beat outside the interval. One seed beats none."""
    ran = {name: rows for name, rows in rivals.items() if rows["accuracy"].notna().any()}
    if len(ran) < 2:
        return []
    best = ran[max(ran, key=lambda name: ran[name]["accuracy"].mean())]
    leads = {name: paired(best, rows) for name, rows in ran.items()}
    return [name for name, lead in leads.items() if not (lead and lead.is_above_zero)]


def by_seed(rows: pd.DataFrame, column: str = "accuracy") -> "pd.Series[float]":
    return rows.groupby("seed")[column].mean()


def curve(rows: pd.DataFrame, x: str, y: str = "accuracy") -> pd.DataFrame:
    """The `mean` of `y` at each `x`, and its `half_width`, which is NaN for one seed."""
    found = {at: vars(Estimate.of(by_seed(part, y))) for at, part in rows.groupby(x)}
    return pd.DataFrame(found.values(), list(found), ["mean", "half_width"], dtype=float)


def over(rows: pd.DataFrame, column: str, digits: int = 3) -> str:
    """Mean ± standard deviation over origins or over seeds, each averaged over the other first."""
    means = rows.groupby(column)["accuracy"].mean()
    spread = f" ± {means.std():.{digits}f}" if len(means) > 1 else ""
    return number(rows["accuracy"].mean(), "", digits) + spread if len(rows) else ""
