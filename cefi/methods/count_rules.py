"""Ensemble rules that know each device's class counts. They are ours, not the paper's."""

from collections.abc import Callable

import numpy as np

from cefi.core.storage import Array
from cefi.methods.rules import RuleContext, log, logsumexp, needs, softmax

TEMPERATURE = 3.0
MATCHING_STEPS = 100


def on_one_scale(counts: Array) -> Array:
    """`[K, C]`. A device with no count above 1 has given only shares, and not its size.

    It is taken to have as many samples of a class as the others have on average.
    """
    held, is_counted = counts > 0, counts.max(axis=1) > 1
    if is_counted.all() or not is_counted.any():
        return counts
    usual = counts[is_counted].sum() / held[is_counted].sum()
    factors = usual * held.sum(axis=1) / np.maximum(counts.sum(axis=1), 1e-300)
    return np.where(is_counted[:, None], counts, counts * factors[:, None])


def _shares(context: RuleContext) -> Array:
    """`[K, 1, C]`: each device's share of each class's training samples."""
    counts = context.need("class_counts")
    shares: Array = counts / np.maximum(counts.sum(axis=0), 1e-300)
    return shares[:, None]


@needs("class_counts")
def count_vote(logits: Array, context: RuleContext) -> Array:
    """A soft vote in which a device's say on a class is its share of that class."""
    return log((_shares(context) * softmax(logits)).sum(axis=0))


def calibrated(logits: Array, context: RuleContext) -> Array:
    """Standardised logits plus a softened `count_vote`, shifted to the federation's class priors.

    The first term makes devices comparable where few hold a class, and the second keeps what
    each knows within its own classes. The shared set gives the statistics and the shift.
    """
    if "calibrated" not in context.memo:
        context.memo["calibrated"] = _calibration(context)
    scores: Array = context.memo["calibrated"](logits)
    return scores


def _calibration(context: RuleContext) -> Callable[[Array], Array]:
    shared, counts = context.need("shared_logits"), RuleContext(context.need("class_counts"))
    mean, deviation = shared.mean(axis=1, keepdims=True), shared.std(axis=1, keepdims=True)
    weights = np.where(deviation > 1e-6, _shares(counts) / np.maximum(deviation, 1e-6), 0)

    def scores(answers: Array) -> Array:
        standardised: Array = (weights * (answers - mean)).sum(axis=0)
        return standardised + TEMPERATURE * count_vote(answers / TEMPERATURE, counts)

    shift = prior_shift(scores(shared), counts.need("class_counts").sum(axis=0))
    return lambda answers: scores(answers) + shift


def prior_shift(scores: Array, counts: Array) -> Array:
    """The `[C]` to add to `scores` so that their mean softmax is in proportion to `counts`."""
    probabilities, priors = softmax(scores) + 1e-200, counts / counts.sum()
    factors = np.ones(len(priors))
    for _ in range(MATCHING_STEPS):  # Sinkhorn's iteration
        factors = priors * len(scores) / (probabilities.T @ (1 / (probabilities @ factors)))
        factors /= factors.max()
    return log(factors)


@needs("class_counts")
def ratio(logits: Array, context: RuleContext) -> Array:
    """Combines log density ratios. Weighted by its holders' counts, a ratio is a posterior."""
    weighted = logits + log(context.need("class_counts"))[:, None]
    return logsumexp(np.moveaxis(weighted, 0, -1))[..., 0]
