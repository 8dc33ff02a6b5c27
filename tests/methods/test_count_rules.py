from math import exp, log, sqrt

import numpy as np
import pytest
from support import plain

from cefi import RuleContext
from cefi.methods.count_rules import prior_shift
from cefi.methods.rules import apply_rule, softmax

RNG = np.random.default_rng(0)
LOGITS, SHARED = RNG.normal(scale=2, size=(3, 9, 4)), RNG.normal(1, 2, size=(3, 40, 4))
COUNTS = np.array([[50, 5, 0, 0], [10, 0, 8, 0], [0, 5, 2, 3]])
CONTEXT = RuleContext(COUNTS, SHARED)
DEVICES, CLASSES = range(3), range(4)


def share(k, c):
    return COUNTS[k, c] / sum(COUNTS[:, c])


def count_vote(rows, temperature=1):
    probabilities = [plain.softmax(row, temperature) for row in rows]
    return [log(sum(share(k, c) * probabilities[k][c] for k in DEVICES)) for c in CLASSES]


def ratio(rows):
    return [log(sum(COUNTS[k, c] * exp(rows[k][c]) for k in DEVICES)) for c in CLASSES]


def unshifted(rows):
    def standardised(k, c):
        column = SHARED[k, :, c].tolist()
        return (rows[k][c] - plain.mean(column)) / sqrt(plain.variance(column))

    votes = count_vote(rows, temperature=3)
    return [sum(share(k, c) * standardised(k, c) for k in DEVICES) + 3 * votes[c] for c in CLASSES]


def by_sample(function, logits):
    return np.array([function(rows) for rows in logits.swapaxes(0, 1).tolist()])


@pytest.mark.parametrize("rule", [count_vote, ratio])
def test_a_rule_equals_its_plain_loop(rule):
    assert apply_rule(LOGITS, rule.__name__, CONTEXT) == pytest.approx(by_sample(rule, LOGITS))


def test_calibrated_is_its_plain_loop_plus_the_shift_that_matches_the_priors():
    shifts = apply_rule(LOGITS, "calibrated", CONTEXT) - by_sample(unshifted, LOGITS)
    assert np.ptp(shifts, axis=0) == pytest.approx(0, abs=1e-9)
    matched = softmax(by_sample(unshifted, SHARED) + shifts[0]).mean(axis=0)
    assert matched == pytest.approx(COUNTS.sum(axis=0) / COUNTS.sum(), abs=1e-3)


def test_a_class_that_nobody_holds_never_wins():
    context = RuleContext(COUNTS * [1, 0, 1, 1], SHARED)
    for rule in ("count_vote", "calibrated", "ratio"):
        assert 1 not in apply_rule(LOGITS + np.array([0, 20, 0, 0]), rule, context).argmax(axis=1)


def test_the_shift_stays_finite_where_one_class_takes_everything():
    assert np.isfinite(prior_shift(np.tile([1e4, 0, -1e4], (5, 1)), np.ones(3))).all()
