"""The temperature that makes a method's scores probabilities. No shared sample has a label.

Each method estimates its accuracy on the shared set, and its mean confidence there is set to that.
"""

from math import exp, log

import numpy as np

from cefi.core.storage import Array
from cefi.core.thinning import thinned
from cefi.methods.count_rules import calibrated, count_vote
from cefi.methods.rules import RuleContext, function_of, softmax

COLDEST, HOTTEST = 0.2, 8.0
MOST_ROWS = 2000
COMMON_ERRORS = 0.03  # the share of samples on which two rules are wrong alike
MOST_CORRECTION = 0.03  # of the mean confidence; the second rule may itself be far off
UNSEEN_ERRORS = 1.35  # errors on new samples, for each that the training data let one expect


def confidence(scores: Array) -> float:
    return float(softmax(scores).max(axis=1).mean())


def temperature_for(scores: Array, accuracy: float) -> float:
    from scipy.optimize import brentq  # half a second, which most jobs need not spend

    def excess(log_temperature: float) -> float:
        return confidence(scores / exp(log_temperature)) - accuracy

    if excess(log(COLDEST)) <= 0:
        return COLDEST
    if excess(log(HOTTEST)) >= 0:
        return HOTTEST
    return exp(brentq(excess, log(COLDEST), log(HOTTEST), xtol=1e-3))


def temperature_of_rule(rule: str, context: RuleContext) -> float:
    """1, but for `calibrated`, which is taken to be right about as often as `count_vote` agrees."""
    if function_of(rule) is not calibrated:
        return 1
    if "temperature" not in context.memo:
        shared = context.need("shared_logits")
        shared = shared[:, thinned(np.arange(shared.shape[1]), MOST_ROWS)]
        scores, votes = calibrated(shared, context), count_vote(shared, context)
        agreement, sure = (votes.argmax(axis=1) == scores.argmax(axis=1)).mean(), confidence(scores)
        correction = np.clip(agreement - COMMON_ERRORS - sure, -MOST_CORRECTION, MOST_CORRECTION)
        accuracy = sure + float(correction)
        context.memo["temperature"] = temperature_for(scores, accuracy)
    return float(context.memo["temperature"])


def temperature_of_student(shared: Array, own: Array, labels: Array) -> float:
    """Finds a student's temperature, from its confidence on the own labelled samples."""
    shared = thinned(shared, MOST_ROWS)
    shortfall = (own.argmax(axis=1) == labels).mean() - confidence(own)
    errors = max(1 - confidence(shared) - shortfall, 0.01)
    return temperature_for(shared, 1 - UNSEEN_ERRORS * errors)
