"""Whether cooperation helps one origin: Solo against it, on the same labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cefi.core.storage import Array
from cefi.scoring.comparison import Scored, compared, paired_gain

COMPARED = ["gain", "low", "high"]
LEAST_GAIN = 0.01  # in accuracy, balanced accuracy or AUC, that matters
LEAST_FALL = 0.02  # in log loss, as a share of it, that matters


@dataclass(frozen=True)
class Answered:
    """A classifier's answers: the names of its classes `[N]`, and `probabilities` `[N, C]`."""

    labels: Array
    probabilities: Array


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores of an origin alone and in the federation.

    A `gain` above 0 is in the federation's favour. `low` to `high` is its paired 95% interval.

    Attributes:
        measures: accuracy, balanced accuracy, AUC and log loss, over all the samples.
        from_peers: the same, against the method `without_peers`, which a member can have alone.
            It has no rows where the method cannot tell.
        calibration: each class's `rate` among the samples, beside the mean risk that is given it.
        overall: the accuracy `solo` and `together` over `all`, and over the `own classes`.
        by_class: the same for each class that has samples.
        peers: the accuracy `without` each peer, and what it adds to that. It has no rows where the
            origin answers alone.
    """

    measures: pd.DataFrame
    from_peers: pd.DataFrame
    calibration: pd.DataFrame
    overall: pd.DataFrame
    by_class: pd.DataFrame
    peers: pd.DataFrame

    @classmethod
    def of(
        cls,
        truth: Array,
        *,
        solo: Answered,
        together: Answered,
        classes: Sequence[str],
        own_classes: Sequence[str],
        without_peers: Answered | None = None,
        without_each: Mapping[str, Array] | None = None,
    ) -> Self:
        """Scores answers against `truth`, the names of the true classes."""
        names = pd.Index(list(dict.fromkeys([*classes, *np.unique(truth).tolist()])))
        unknown = ((0, 0), (0, len(names) - len(classes)))
        given = {"solo": solo, "without_peers": without_peers, "together": together}
        scored = {
            who: Scored(names.get_indexer(pd.Index(one.labels)), np.pad(one.probabilities, unknown))
            for who, one in given.items()
            if one
        }
        true = names.get_indexer(pd.Index(truth))
        was_right, is_right = solo.labels == truth, together.labels == truth

        def against(who: str) -> pd.DataFrame:
            rows = compared(true, scored[who], scored["together"]) if who in scored else {}
            return _frame(rows, [who, "together", *COMPARED])

        def accuracies(groups: Mapping[str, Array]) -> pd.DataFrame:
            table = {}
            for name, rows in groups.items():
                if rows.any():
                    before, after = was_right[rows], is_right[rows]
                    gain = paired_gain(after, before)
                    table[name] = [int(rows.sum()), before.mean(), after.mean(), *gain]
            return _frame(table, ["samples", "solo", "together", *COMPARED])

        rates = {"rate": np.bincount(true, minlength=len(names)) / len(true)}
        risks = {who: one.probabilities.mean(axis=0) for who, one in scored.items()}
        others = {name: labels == truth for name, labels in (without_each or {}).items()}
        peers = {name: [was.mean(), *paired_gain(is_right, was)] for name, was in others.items()}
        everything, own = np.ones_like(is_right), np.isin(truth, own_classes)
        return cls(
            measures=against("solo"),
            from_peers=against("without_peers"),
            calibration=pd.DataFrame(rates | risks, names),
            overall=accuracies({"all": everything, "own classes": own}),
            by_class=accuracies({name: truth == name for name in names}),
            peers=_frame(peers, ["without", *COMPARED]),
        )

    @property
    def verdict(self) -> str:
        """Whether to join, in one sentence.

        A gain counts if it lies outside its interval, is large enough to matter, and is owed to
        the peers.
        """
        found = f"on these {self.overall['samples'].iloc[0]:,} samples, cooperation is"
        gains, losses = _clear_changes(self.measures)
        owed = gains
        if len(self.from_peers):
            owed = [name for name in gains if name in _clear_changes(self.from_peers)[0]]
        better, worse = _listed(owed), _listed(losses)
        if better and worse:
            return (
                f"Join only for the sake of {better}: {found} better there, but worse in {worse}."
            )
        if better:
            return f"Join: {found} better than your own model in {better}, and worse in no measure."
        if gains:
            harm = f", and it is worse in {worse}" if worse else ""
            return (
                f"There is no evidence for joining: {found} better than your own model in "
                f"{_listed(gains)}, but not clearly better than the method without peers{harm}."
            )
        if worse:
            return f"Do not join: {found} worse than your own model in {worse}, and better in none."
        return (
            f"There is no evidence for joining: {found} neither clearly better nor worse, "
            "by enough to matter."
        )

    def __repr__(self) -> str:
        tables = {
            "Measures": self.measures,
            "What the peers add": self.from_peers,
            "Mean risk against rate": self.calibration,
            "Accuracy": self.overall,
            "By class": self.by_class,
            "Peers": self.peers,
        }
        shown = (f"{title}\n{t.round(3).to_string()}" for title, t in tables.items() if len(t))
        return "\n\n".join([self.verdict, *shown])


def _clear_changes(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Names the measures that are clearly better, and clearly worse, by enough to matter."""
    least = np.where(table.index == "log loss", LEAST_FALL * table.iloc[:, 0], LEAST_GAIN)
    matters = table["gain"].abs() >= least
    gains, losses = matters & (table["low"] > 0), matters & (table["high"] < 0)
    return list(table.index[gains]), list(table.index[losses])


def _listed(names: list[str]) -> str:
    return " and ".join(", ".join(names).rsplit(", ", 1))


def _frame(rows: Mapping[str, list[float]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), list(rows), columns)
