"""The one scorer, for `evaluate` and for the benchmark. It needs no torch."""

import warnings

import numpy as np
from sklearn import metrics

from cefi.core.storage import Array

LEAST = 1e-6  # a lower probability counts as this in the log loss


def measured(truth: Array, answered: Array, probabilities: Array) -> dict[str, float]:
    """Gives the accuracy, the balanced accuracy, the macro F1, the AUC and the log loss.

    Args:
        truth, answered: `[N]`, the numbers of the true classes and of those that were answered.
        probabilities: `[N, C]`.
    """
    with warnings.catch_warnings(action="ignore"):  # of a class that is answered but never true
        return {
            "accuracy": float(metrics.accuracy_score(truth, answered)),
            "macro_f1": float(metrics.f1_score(truth, answered, average="macro")),
            "balanced_accuracy": float(metrics.balanced_accuracy_score(truth, answered)),
            "auc": auc(truth, probabilities),
            "log_loss": float(losses(truth, probabilities).mean()),
        }


def auc(truth: Array, scores: Array) -> float:
    """Gives the true classes' mean AUC, each against the rest. One class alone gives NaN."""
    present = np.unique(truth)
    if len(present) < 2:
        return np.nan
    return float(np.mean([metrics.roc_auc_score(truth == k, scores[:, k]) for k in present]))


def losses(truth: Array, probabilities: Array) -> Array:
    """Gives each sample's log loss, which a paired interval needs."""
    found: Array = -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], LEAST))
    return found
