"""Whether cooperation helps one origin: Solo against it, on the same labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cefi.core.storage import Array

Z = 1.96  # for 95%
COMPARED = ["gain", "low", "high"]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Accuracies. `gain` is their difference, and `low` to `high` its paired 95% interval.

    Attributes:
        overall: `solo` and `together` over `all` the samples, and those of the `own classes`.
        by_class: the same for each class that has samples.
        peers: the accuracy `without` each peer, and what it adds to that. It has no rows where the
            origin answers alone.
    """

    overall: pd.DataFrame
    by_class: pd.DataFrame
    peers: pd.DataFrame

    @classmethod
    def of(
        cls,
        truth: Array,
        alone: Array,
        together: Array,
        without: Mapping[str, Array],
        classes: Sequence[str],
        own_classes: Sequence[str],
    ) -> Self:
        """From the names of the true classes, and of those that were answered."""
        solo, ours = alone == truth, together == truth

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
            table({"all": np.ones_like(solo), "own classes": np.isin(truth, own_classes)}),
            table({name: truth == name for name in [*classes, *np.unique(truth).tolist()]}),
            _frame(peers, ["without", *COMPARED]),
        )

    def __repr__(self) -> str:
        tables = {"Overall": self.overall, "By class": self.by_class, "Peers": self.peers}
        return "\n\n".join(
            f"{title}\n{table.round(3).to_string()}"
            for title, table in tables.items()
            if len(table)
        )


def _frame(rows: Mapping[str, list[float]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), list(rows), columns)


def paired_gain(right: Array, right_before: Array) -> list[float]:
    """The gain and its interval: Wald's, with one more win and one more loss, for few samples."""
    wins, losses, count = (right > right_before).sum(), (right < right_before).sum(), len(right)
    won, lost = (wins + 1) / (count + 2), (losses + 1) / (count + 2)
    margin = Z * np.sqrt((won + lost - (won - lost) ** 2) / (count + 2))
    return [(wins - losses) / count, max(-1, won - lost - margin), min(1, won - lost + margin)]
