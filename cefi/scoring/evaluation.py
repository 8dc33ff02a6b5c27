"""Whether cooperation helps one origin: Solo against it, on the same labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cefi.core.storage import Array
from cefi.scoring.comparison import Scored, measures, paired_gain

COMPARED = ["gain", "low", "high"]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A `gain` above 0 is in the federation's favour. `low` to `high` is its paired 95% interval.

    Attributes:
        measures: accuracy, balanced accuracy, AUC and log loss, over all the samples.
        overall: the accuracy `solo` and `together` over `all`, and over the `own classes`.
        by_class: the same for each class that has samples.
        peers: the accuracy `without` each peer, and what it adds to that. It has no rows where the
            origin answers alone.
    """

    measures: pd.DataFrame
    overall: pd.DataFrame
    by_class: pd.DataFrame
    peers: pd.DataFrame

    @classmethod
    def of(
        cls,
        truth: Array,
        alone: tuple[Array, Array],
        together: tuple[Array, Array],
        without: Mapping[str, Array],
        classes: Sequence[str],
        own_classes: Sequence[str],
    ) -> Self:
        """From the names of the true classes, and the answers' names and probabilities."""
        solo, ours = alone[0] == truth, together[0] == truth
        names = list(dict.fromkeys([*classes, *np.unique(truth).tolist()]))
        unknown = ((0, 0), (0, len(names) - len(classes)))
        both = Scored(solo, np.pad(alone[1], unknown)), Scored(ours, np.pad(together[1], unknown))

        def table(groups: Mapping[str, Array]) -> pd.DataFrame:
            rows = {
                name: [
                    int(rows.sum()),
                    solo[rows].mean(),
                    ours[rows].mean(),
                    *paired_gain(ours[rows], solo[rows]),
                ]
                for name, rows in groups.items()
                if rows.any()
            }
            return _frame(rows, ["samples", "solo", "together", *COMPARED])

        others = {name: labels == truth for name, labels in without.items()}
        peers = {name: [right.mean(), *paired_gain(ours, right)] for name, right in others.items()}
        return cls(
            _frame(measures(truth[:, None] == names, *both), ["solo", "together", *COMPARED]),
            table({"all": np.ones_like(solo), "own classes": np.isin(truth, own_classes)}),
            table({name: truth == name for name in names}),
            _frame(peers, ["without", *COMPARED]),
        )

    @property
    def verdict(self) -> str:
        """Whether to join, in one sentence. Only a gain or a loss outside its interval counts."""
        table, samples = self.measures, f"these {self.overall['samples'].iloc[0]:,} samples"
        sides = table["low"] > 0, table["high"] < 0
        better, worse = (" and ".join(", ".join(table.index[s]).rsplit(", ", 1)) for s in sides)
        found = f"on {samples}, cooperation is"
        if better and worse:
            return (
                f"Join only for the sake of {better}: {found} better there, but worse in {worse}."
            )
        if better:
            return f"Join: {found} better than your own model in {better}, and worse in no measure."
        if worse:
            return f"Do not join: {found} worse than your own model in {worse}, and better in none."
        return f"There is no evidence for joining: {found} neither clearly better nor worse."

    def __repr__(self) -> str:
        tables = {"Measures": self.measures, "Accuracy": self.overall, "By class": self.by_class}
        shown = (
            f"{title}\n{table.round(3).to_string()}"
            for title, table in {**tables, "Peers": self.peers}.items()
            if len(table)
        )
        return "\n\n".join([self.verdict, *shown])


def _frame(rows: Mapping[str, list[float]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), list(rows), columns)
