"""Measures of two classifiers on the same samples, and the paired 95% interval of each gain."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from cefi.core.storage import Array
from cefi.protocol.node import FLOOR

Z = 1.96


@dataclass(frozen=True)
class Scored:
    """`right` `[N]` says where its label was right, and `probabilities` are `[N, C]`."""

    right: Array
    probabilities: Array


def paired_gain(right: Array, right_before: Array) -> list[float]:
    """The gain and its interval: Wald's, with one more win and one more loss, for few samples."""
    wins, losses, count = (right > right_before).sum(), (right < right_before).sum(), len(right)
    won, lost = (wins + 1) / (count + 2), (losses + 1) / (count + 2)
    margin = Z * np.sqrt((won + lost - (won - lost) ** 2) / (count + 2))
    return [(wins - losses) / count, max(-1, won - lost - margin), min(1, won - lost + margin)]


def measures(is_of: Array, solo: Scored, together: Scored) -> dict[str, list[float]]:
    """For each: Solo's, the federation's, the gain, and its interval.

    `is_of` `[N, C]` marks each sample's class. One that nobody knows has a column of zeros in
    `probabilities`.
    """
    accuracies = [solo.right.mean(), together.right.mean()]
    return {
        "accuracy": [*accuracies, *paired_gain(together.right, solo.right)],
        "balanced accuracy": _balanced(is_of, solo.right, together.right),
        "AUC": _auc(is_of, solo.probabilities, together.probabilities),
        "log loss": _log_loss(is_of, solo.probabilities, together.probabilities),
    }


def _with_interval(values: list[float], gain: float, error: float, samples: int) -> list[float]:
    margin = stats.t.ppf(0.975, samples - 1) * error if samples > 1 else np.inf
    return [*values, gain, gain - margin, gain + margin]


def _balanced(is_of: Array, solo: Array, together: Array) -> list[float]:
    """The mean over the classes, whose intervals add up as independent ones do."""
    classes = [rows for rows in is_of.T if rows.any()]
    gain, low, high = np.array([paired_gain(together[rows], solo[rows]) for rows in classes]).T
    below, above = (np.linalg.norm(end - gain) / len(classes) for end in (low, high))
    values = [
        float(np.mean([right[rows].mean() for rows in classes])) for right in (solo, together)
    ]
    return [*values, gain.mean(), gain.mean() - below, gain.mean() + above]


def _auc(is_of: Array, solo: Array, together: Array) -> list[float]:
    """The mean over the classes, each against the rest, with DeLong's variance."""
    places = [k for k, rows in enumerate(is_of.T) if 0 < rows.sum() < len(rows)]
    if not places:
        return [np.nan] * 5
    areas, influence = np.zeros(2), np.zeros(len(is_of))
    for k in places:
        rows = is_of[:, k]
        before, after = (_placements(rows, scores[:, k]) for scores in (solo, together))
        areas += before[rows].mean(), after[rows].mean()
        change = after - before
        influence += (change - change[rows].mean()) / np.where(rows, rows.sum(), (~rows).sum())
    areas, error = areas / len(places), float(np.linalg.norm(influence)) / len(places)
    return _with_interval(list(areas), areas[1] - areas[0], error, _outside_commonest(is_of))


def _placements(rows: Array, scores: Array) -> Array:
    """For each sample, the share of the other side against which it is ranked rightly."""
    below = stats.rankdata(scores)
    for side in (rows, ~rows):
        below[side] -= stats.rankdata(scores[side])
    shares: Array = np.where(rows, below / (~rows).sum(), 1 - below / rows.sum())
    return shares


def _log_loss(is_of: Array, solo: Array, together: Array) -> list[float]:
    """Its gain is the fall in it."""
    before, after = (-np.log(np.maximum(scores[is_of], FLOOR)) for scores in (solo, together))
    error = (before - after).std() / np.sqrt(max(1, len(before) - 1))
    return _with_interval(
        [before.mean(), after.mean()], (before - after).mean(), error, len(before)
    )


def _outside_commonest(is_of: Array) -> int:
    """With a rare class, these few samples decide."""
    return int(len(is_of) - is_of.sum(0).max())
