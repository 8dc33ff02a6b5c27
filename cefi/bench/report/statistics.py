"""Means, spreads and paired differences. Seeds are replicates; origin devices are not."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from cefi.core.registry import PAPER_RULES

DEFAULT_RULE = "min_energy"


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

    def text(self, sign: str = "") -> str:
        interval = "" if self.half_width is None else f" ± {self.half_width:.3f}"
        return f"{self.mean:{sign}.3f}{interval}"

    def __str__(self) -> str:
        return self.text("+")


def select(rows: pd.DataFrame, method: str, rule: str = "", ablation: str = "") -> pd.DataFrame:
    """One method's rows: under `rule`, or else its only rule, or else the paper's default."""
    rows = rows[(rows["method"] == method) & (rows["ablation"] == ablation)]
    rules = [name for name in rows["rule"].unique() if name != "oracle"]
    if not rule and rules:
        preferred = "soft_vote" if method == "input_sharing" else DEFAULT_RULE
        rule = preferred if preferred in rules else rules[0]
    return rows[rows["rule"] == rule]


def best_rule(rows: pd.DataFrame) -> pd.DataFrame:
    """`cefi` under the best of the paper's rules, chosen with hindsight, which favours `cefi`."""
    ours = rows[(rows["method"] == "cefi") & (rows["ablation"] == "")]
    means = ours[ours["rule"].isin(PAPER_RULES)].groupby("rule", sort=False)["accuracy"].mean()
    return select(rows, "cefi", str(means.idxmax())) if len(means) else ours.iloc[:0]


def best_of(rows: pd.DataFrame, methods: Iterable[str]) -> pd.DataFrame:
    found = [part for method in methods if len(part := select(rows, method))]
    return max(found, key=lambda part: part["accuracy"].mean(), default=rows.iloc[:0])


def gains(rows: pd.DataFrame, baseline: pd.DataFrame) -> "pd.Series[float]":
    """Accuracy less the baseline's, for each seed and origin that both have."""
    ours, theirs = (part.set_index(["seed", "origin"])["accuracy"] for part in (rows, baseline))
    return (ours - theirs).dropna()


def gains_by_seed(rows: pd.DataFrame, baseline: pd.DataFrame) -> "pd.Series[float]":
    return gains(rows, baseline).groupby("seed").mean()


def paired(rows: pd.DataFrame, baseline: pd.DataFrame) -> Estimate | None:
    found = gains_by_seed(rows, baseline)
    return Estimate.of(found) if len(found) else None


def by_seed(rows: pd.DataFrame, column: str = "accuracy") -> "pd.Series[float]":
    return rows.groupby("seed")[column].mean()


def curve(rows: pd.DataFrame, x: str, y: str = "accuracy") -> pd.DataFrame:
    """The `mean` of `y` at each `x`, and its `half_width`, which is NaN for one seed."""
    found = {at: vars(Estimate.of(by_seed(part, y))) for at, part in rows.groupby(x)}
    return pd.DataFrame(found.values(), list(found), ["mean", "half_width"], dtype=float)


def over(rows: pd.DataFrame, column: str) -> str:
    """Mean ± standard deviation over origins or over seeds, each averaged over the other first."""
    means = rows.groupby(column)["accuracy"].mean()
    spread = f" ± {means.std():.3f}" if len(means) > 1 else ""
    return f"{rows['accuracy'].mean():.3f}{spread}" if len(rows) else ""
