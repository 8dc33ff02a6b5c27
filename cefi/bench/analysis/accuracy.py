"""Scores of answers."""

import numpy as np
from scipy.stats import rankdata

from cefi.core.storage import Array

BINS, FOLDS = 15, 10


def scores(labels: Array, predicted: Array, classes: int) -> dict[str, float]:
    """Accuracy, and F1 averaged over the classes that are present or predicted."""
    hits = np.bincount(labels[labels == predicted], minlength=classes)
    sizes = np.bincount(labels, minlength=classes)
    mentions = sizes + np.bincount(predicted, minlength=classes)
    f1 = 2 * hits[mentions > 0] / mentions[mentions > 0]
    return {
        "accuracy": float(hits.sum() / len(labels)),
        "macro_f1": float(f1.mean()),
        "balanced_accuracy": float((hits[sizes > 0] / sizes[sizes > 0]).mean()),
    }


def auc(labels: Array, scores: Array) -> float | None:
    """The area under the ROC curve of each class against the rest, as the mean over classes."""
    if len(present := np.unique(labels)) < 2:
        return None
    is_member = labels[:, None] == present
    sizes, ranks = is_member.sum(0), rankdata(scores[:, present], axis=0)
    wins = (ranks * is_member).sum(0) - sizes * (sizes + 1) / 2
    return float((wins / (sizes * (len(labels) - sizes))).mean())


def mix_weights(labels: Array, counts: Array) -> Array:
    """They give the samples a device's own shares of the classes, and add up to 1, or to 0."""
    weights: Array = counts[labels] / np.bincount(labels)[labels]
    return weights / (weights.sum() or 1)


def folds_of(labels: Array, sites: Array) -> Array:
    """Deals the samples out in turn, so that the folds are as alike as fresh test sets would be."""
    folds: Array = np.lexsort((labels, sites)).argsort() % FOLDS
    return folds


def by_fold(is_right: Array, weights: Array, folds: Array) -> str:
    """Their mean is the weighted accuracy, and their spread is that of sampling the rows."""
    if not weights.any():
        return ""
    shares = np.bincount(folds, weights * is_right, FOLDS) * FOLDS / weights.sum()
    return " ".join(f"{round(share, 3):g}" for share in shares)


def class_accuracy(labels: Array, predicted: Array, classes: int) -> list[float | None]:
    """None for a class with no sample."""
    hits = np.bincount(labels[labels == predicted], minlength=classes).tolist()
    sizes = np.bincount(labels, minlength=classes).tolist()
    return [hit / size if size else None for hit, size in zip(hits, sizes, strict=True)]


def calibration_error(confidence: Array, is_right: Array) -> float:
    """The expected gap between confidence and accuracy, over 15 bins of equal width."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence))


def own_accuracy(labels: Array, predicted: Array, counts: Array) -> float | None:
    """On the samples of the classes that a device holds, of which it has `counts`."""
    is_own = counts[labels] > 0
    return float((labels == predicted)[is_own].mean()) if is_own.any() else None
