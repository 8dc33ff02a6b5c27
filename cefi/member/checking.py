"""The rules by which a new fit may take the place of what a member answers by."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import entropy

from cefi.core.storage import Array

LIVE, OWN_MODEL = "the live fit", "the own model"
LEAST_PROBABILITY = 1e-3  # so that one sure mistake cannot decide a comparison
# A log loss is worse if it has risen by two standard errors, and by a twentieth of the loss of
# always answering the rows' class shares. So a rare outcome is held to a finer margin.
SURE, LEAST_RISE = 2, 0.05
LEAST_ENTROPY = 0.1  # for rows of a single class
# The own model may have trained on the rows, and a fit gives some of them up for other classes.
MOST_ACCURACY_LOST = 0.25
# Of the live fit's clear answers. A newcomer is expected to change some.
MOST_CHANGED, MOST_CHANGED_BY_A_JOIN = 0.05, 0.1


@dataclass(frozen=True)
class Verdict:
    passes: bool
    text: str

    def __str__(self) -> str:
        return f"{'passed' if self.passes else 'failed'}: {self.text}"


@dataclass(frozen=True)
class Comparison:
    """A new fit and a rival, on the same labelled rows of the member's site.

    Attributes:
        rival: `LIVE` or `OWN_MODEL`.
        rows: says which rows these are, for people to read.
        labels: `[N]`, the names of the rows' classes.
        new, old: the probabilities of the new fit and of its rival, with a column for each class.
        is_fair: whether both have answered the rows themselves, without having learnt from them.
    """

    rival: str
    rows: str
    labels: Array
    new: pd.DataFrame
    old: pd.DataFrame
    is_fair: bool

    @cached_property
    def losses(self) -> tuple[Array, Array]:
        """Each row's log loss, under the new fit and under its rival.

        Both choose among the rival's classes, since to know of further classes is no fault.
        """
        classes = self.old.columns.union(list(set(self.labels)))
        return _losses(self.new, self.labels, classes), _losses(self.old, self.labels, classes)

    @property
    def rise(self) -> tuple[float, float]:
        """How much higher the new fit's mean log loss is, and the standard error of that."""
        rises = self.losses[0] - self.losses[1]
        return float(rises.mean()), float(rises.std() / np.sqrt(len(rises)))

    @property
    def is_worse(self) -> bool:
        rise, error = self.rise
        guessing = max(entropy(np.unique(self.labels, return_counts=True)[1]), LEAST_ENTROPY)
        return bool(rise > max(SURE * error, LEAST_RISE * guessing))

    @property
    def is_better(self) -> bool:
        rise, error = self.rise
        return rise < -error

    @property
    def accuracies(self) -> tuple[float, float]:
        new, old = ((one.idxmax(axis=1) == self.labels).mean() for one in (self.new, self.old))
        return float(new), float(old)

    def __str__(self) -> str:
        new, old = (losses.mean() for losses in self.losses)
        return f"on {self.rows}, its log loss is {new:.3f}, and that of {self.rival} {old:.3f}"


def _losses(probabilities: pd.DataFrame, labels: Array, classes: pd.Index) -> Array:
    among = probabilities.reindex(columns=classes, fill_value=0).to_numpy() + 1e-300
    right = among[np.arange(len(labels)), classes.get_indexer(pd.Index(labels))] / among.sum(1)
    losses: Array = -np.log(right.clip(LEAST_PROBABILITY))
    return losses


@dataclass(frozen=True)
class Changes:
    """How a new fit answers the unlabelled samples on which the live fit is clear.

    Attributes:
        samples: says which samples these are, for people to read.
        before, after: `[N]`, the class that each fit answers.
        is_known: `[N]`, whether the live fit knows of the class in `after`.
    """

    samples: str
    before: Array
    after: Array
    is_known: Array

    @classmethod
    def between(cls, samples: str, live: pd.DataFrame, new: pd.DataFrame) -> "Changes":
        """Takes each class's surer half of the live fit's answers. Noise moves only the rest.

        An answer is here the class whose probability is highest relative to its mean. Otherwise a
        rare outcome would never be answered, and no change in its risk would count.
        """
        before, after = _relative(live), _relative(new)
        answers, sureness = before.idxmax(axis=1), before.max(axis=1)
        is_clear = sureness >= sureness.groupby(answers).transform("median")
        now = after.idxmax(axis=1)[is_clear]
        is_known = now.isin(live.columns).to_numpy()
        return cls(samples, answers[is_clear].to_numpy(), now.to_numpy(), is_known)

    def share(self, vouched_for: Collection[str] = ()) -> float:
        """The share that has changed, but for changes to new classes or among `vouched_for`."""
        vouched = list(vouched_for)
        is_vouched = np.isin(self.before, vouched) & np.isin(self.after, vouched)
        return float(((self.before != self.after) & self.is_known & ~is_vouched).mean())


def _relative(probabilities: pd.DataFrame) -> pd.DataFrame:
    lifts = probabilities / probabilities.mean().clip(lower=LEAST_PROBABILITY)
    return lifts.div(lifts.sum(axis=1), axis=0)


@dataclass(frozen=True)
class Evidence:
    """All that a member has found out about a new fit. What it could not try is None.

    Attributes:
        on_earlier_rows: against the live fit again, on its own rows, if a retraining lacks some.
        lost_classes: those of the live fit that the new one lacks.
        lost_peers: those that the live fit trusts, and the new one drops.
        is_join: whether it has all the live fit's members, and more.
        hedges: whether its method sets out to do no harm on the member's own rows.
        gaps: says what could not be tried, and why.
    """

    against_live: Comparison | None = None
    against_own_model: Comparison | None = None
    changes: Changes | None = None
    on_earlier_rows: Comparison | None = None
    lost_classes: Collection[str] = ()
    lost_peers: Collection[str] = ()
    is_join: bool = False
    hedges: bool = False
    gaps: Collection[str] = ()

    def verdict(self) -> Verdict:
        """Passes a fit in which no fault is found. The text gives the faults first."""
        faults = "; ".join(self._faults())
        findings = "; ".join([*self._findings(), *self.gaps])
        return Verdict(not faults, f"{faults} ({findings})" if faults else findings)

    def _faults(self) -> Iterator[str]:
        live, own = self.against_live, self.against_own_model
        if self.lost_classes:
            yield f"it has lost the classes {sorted(self.lost_classes)}"
        if self.lost_peers:
            yield f"it drops the peers {sorted(self.lost_peers)}, which the live fit trusts"
        if live and live.is_worse:
            yield "it is worse than the live fit on the own rows"
        if self.on_earlier_rows and self.on_earlier_rows.is_worse:
            yield "it is worse than the live fit on the rows from before the retraining"
        # This keeps small losses from adding up. A fit that is no step down may replace a poor one.
        if own and self._is_below(own) and not (live and live.rise[0] <= 0):
            yield "it is worse than the own model on the own rows"
        most = MOST_CHANGED_BY_A_JOIN if self.is_join else MOST_CHANGED
        if self.changes and self.changes.share(self._vouched_for()) > most:
            yield "many answers have changed, and the own rows cannot vouch for that"

    def _is_below(self, own: Comparison) -> bool:
        new, old = own.accuracies
        return new < old - MOST_ACCURACY_LOST or (self._is_judged_by_loss(own) and own.is_worse)

    def _is_judged_by_loss(self, own: Comparison) -> bool:
        """Other methods give up some of the own rows by design, to gain on other sites' rows."""
        return own.is_fair and self.hedges

    def _vouched_for(self) -> set[str]:
        """The own rows' classes, if those show a gain; or, after a join, if they show no loss."""
        live = self.against_live
        if live and live.is_fair and (live.is_better or (self.is_join and not live.is_worse)):
            return set(live.labels)
        return set()

    def _findings(self) -> Iterator[str]:
        yield from map(str, filter(None, (self.against_live, self.on_earlier_rows)))
        if own := self.against_own_model:
            new, old = own.accuracies
            if self._is_judged_by_loss(own):
                yield str(own)
            if not self._is_judged_by_loss(own) or new < old - MOST_ACCURACY_LOST:
                yield f"on {own.rows}, its accuracy is {new:.3f}, and that of {own.rival} {old:.3f}"
        if changes := self.changes:
            share = f"{changes.share():.0%} of the live fit's clear answers"
            yield f"it changes {share} on {changes.samples}"
