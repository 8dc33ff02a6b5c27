"""Two classifiers on the same samples, and the paired 95% interval of each gain."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from cefi.core.storage import Array
from cefi.scoring.measures import losses, measured

Z = 1.96
NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
}


@dataclass(frozen=True)
class Scored:
    """A classifier's answers: the numbers of its classes `[N]`, and `probabilities` `[N, C]`."""

    answered: Array
    probabilities: Array


def compared(truth: Array, before: Scored, after: Scored) -> dict[str, list[float]]:
    """Gives, for each measure, its value before and after, the gain, and that gain's interval.

    The gain in log loss is its fall.
    """
    was_right, is_right = before.answered == truth, after.answered == truth
    gains = {
        "accuracy": paired_gain(is_right, was_right),
        "balanced_accuracy": _balanced_gain(truth, is_right, was_right),
        "auc": _auc_gain(truth, before.probabilities, after.probabilities),
        "log_loss": _fall_in_log_loss(truth, before.probabilities, after.probabilities),
    }
    old, new = (measured(truth, one.answered, one.probabilities) for one in (before, after))
    return {NAMES[key]: [old[key], new[key], *gain] for key, gain in gains.items()}


def paired_gain(right: Array, right_before: Array) -> list[float]:
    """Gives the gain and its interval: Wald's, with one more win and loss, for few samples."""
    wins, defeats, count = (right > right_before).sum(), (right < right_before).sum(), len(right)
    won, lost = (wins + 1) / (count + 2), (defeats + 1) / (count + 2)
    margin = Z * np.sqrt((won + lost - (won - lost) ** 2) / (count + 2))
    return [(wins - defeats) / count, max(-1, won - lost - margin), min(1, won - lost + margin)]


def _with_interval(gain: float, error: float, samples: int) -> list[float]:
    margin = stats.t.ppf(0.975, samples - 1) * error if samples > 1 else np.inf
    return [gain, gain - margin, gain + margin]


def _balanced_gain(truth: Array, right: Array, right_before: Array) -> list[float]:
    """Gives the mean over the classes, whose intervals add up as independent ones do."""
    classes = [truth == k for k in np.unique(truth)]
    gain, low, high = np.array([paired_gain(right[rows], right_before[rows]) for rows in classes]).T
    below, above = (np.linalg.norm(end - gain) / len(classes) for end in (low, high))
    return [gain.mean(), gain.mean() - below, gain.mean() + above]


def _auc_gain(truth: Array, before: Array, after: Array) -> list[float]:
    """Gives the mean over the classes, each against the rest, with DeLong's variance."""
    present = np.unique(truth)
    if len(present) < 2:
        return [np.nan] * 3
    gain, influence = 0.0, np.zeros(len(truth))
    for k in present:
        rows = truth == k
        change = _placements(rows, after[:, k]) - _placements(rows, before[:, k])
        gain += change[rows].mean()
        influence += (change - change[rows].mean()) / np.where(rows, rows.sum(), (~rows).sum())
    deciding = len(truth) - np.bincount(truth).max()  # with a rare class, these few samples decide
    error = float(np.linalg.norm(influence))
    return _with_interval(gain / len(present), error / len(present), int(deciding))


def _placements(rows: Array, scores: Array) -> Array:
    """Gives, for each sample, the share of the other side against which it is ranked rightly."""
    below = stats.rankdata(scores)
    for side in (rows, ~rows):
        below[side] -= stats.rankdata(scores[side])
    shares: Array = np.where(rows, below / (~rows).sum(), 1 - below / rows.sum())
    return shares


def _fall_in_log_loss(truth: Array, before: Array, after: Array) -> list[float]:
    falls = losses(truth, before) - losses(truth, after)
    return _with_interval(falls.mean(), falls.std() / np.sqrt(max(1, len(falls) - 1)), len(falls))
