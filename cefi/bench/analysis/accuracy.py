"""What the benchmark measures beside the scorer's figures: by fold, by class and by own mix."""

import numpy as np

from cefi.core.storage import Array

BINS, FOLDS = 15, 10


def mix_weights(labels: Array, counts: Array) -> Array:
    """Weighs the samples by a device's own shares of the classes. They add up to 1, or to 0."""
    weights: Array = counts[labels] / np.bincount(labels)[labels]
    return weights / (weights.sum() or 1)


def folds_of(labels: Array, sites: Array, persons: Array | None = None) -> Array:
    """Deals the samples out in turn, so that the folds are as alike as fresh test sets would be.

    A person's samples share a fold, since they are not independent.
    """
    if persons is not None:
        _, firsts, person_of = np.unique(persons, return_index=True, return_inverse=True)
        return folds_of(labels[firsts], sites[firsts])[person_of]
    folds: Array = np.lexsort((labels, sites)).argsort() % FOLDS
    return folds


def guessing(labels: Array, counts: Array) -> tuple[float, float]:
    """Scores a guess from class counts: the commonest's accuracy, and the shares' log loss."""
    shares = (counts + 0.5) / (counts + 0.5).sum()
    return float((labels == counts.argmax()).mean()), float(-np.log(shares[labels]).mean())


def by_fold(is_right: Array, weights: Array, folds: Array) -> str:
    """Gives each fold's weighted score. Their spread is that of sampling the rows."""
    if not weights.any():
        return ""
    shares = np.bincount(folds, weights * is_right, FOLDS) * FOLDS / weights.sum()
    return " ".join(f"{round(share, 3):g}" for share in shares)


def class_accuracy(labels: Array, predicted: Array, classes: int) -> list[float | None]:
    """Gives each class's accuracy, and None for a class with no sample."""
    hits = np.bincount(labels[labels == predicted], minlength=classes).tolist()
    sizes = np.bincount(labels, minlength=classes).tolist()
    return [hit / size if size else None for hit, size in zip(hits, sizes, strict=True)]


def calibration_error(confidence: Array, is_right: Array) -> float:
    """The expected gap between confidence and accuracy, over 15 bins of equal width."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence))


def own_accuracy(labels: Array, predicted: Array, counts: Array) -> float | None:
    """Gives the accuracy on the classes that a device holds, of which it has `counts`."""
    is_own = counts[labels] > 0
    return float((labels == predicted)[is_own].mean()) if is_own.any() else None
