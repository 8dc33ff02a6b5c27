"""Scores of predicted labels."""

import numpy as np

from cefi.core.storage import Array

BINS = 15


def scores(labels: Array, predicted: Array, classes: int) -> dict[str, float]:
    """Accuracy, and F1 averaged over the classes that are present or predicted."""
    hits = np.bincount(labels[labels == predicted], minlength=classes)
    mentions = np.bincount(labels, minlength=classes) + np.bincount(predicted, minlength=classes)
    f1 = 2 * hits[mentions > 0] / mentions[mentions > 0]
    return {"accuracy": float(hits.sum() / len(labels)), "macro_f1": float(f1.mean())}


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
