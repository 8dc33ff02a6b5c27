from math import exp, log

import numpy as np
import pytest
import torch
from support import plain

from cefi import CefiError, RuleContext, combine

LOGITS = np.random.default_rng(0).normal(scale=3, size=(4, 200, 6))


def selecting(score):
    return lambda rows: plain.argmax(rows[plain.argmax([score(row) for row in rows])])


def soft_vote(rows):
    return plain.mix([1 / len(rows)] * len(rows), [plain.softmax(row) for row in rows])


def hard_vote(rows):
    votes = [plain.argmax(row) for row in rows]
    return plain.argmax([(votes.count(c), p) for c, p in enumerate(soft_vote(rows))])


def variance_weighted(rows):
    probabilities = [plain.softmax(row) for row in rows]
    return plain.argmax(plain.mix([plain.variance(p) for p in probabilities], probabilities))


PLAIN = {
    "hard_vote": hard_vote,
    "soft_vote": lambda rows: plain.argmax(soft_vote(rows)),
    "logit_mean": lambda rows: plain.argmax(plain.mix([1] * len(rows), rows)),
    "max_softmax": selecting(lambda row: max(plain.softmax(row))),
    "min_entropy": selecting(lambda row: sum(p * log(p) for p in plain.softmax(row))),
    "min_energy": selecting(lambda row: log(sum(map(exp, row)))),
    "variance_weighted": variance_weighted,
}


@pytest.mark.parametrize("rule", PLAIN)
def test_a_rule_equals_its_plain_loop(rule):
    expected = [PLAIN[rule](rows) for rows in LOGITS.swapaxes(0, 1).tolist()]
    assert combine(LOGITS, rule).tolist() == expected
    assert torch.equal(combine(torch.tensor(LOGITS), rule), torch.tensor(expected))


@pytest.mark.parametrize("rule", PLAIN)
def test_a_full_tie_goes_to_the_lowest_class(rule):
    assert combine(np.zeros((3, 2, 4)), rule).tolist() == [0, 0]


@pytest.mark.parametrize("rule", ["max_softmax", "min_entropy", "min_energy"])
def test_a_tie_between_devices_goes_to_the_lowest_device(rule):
    assert combine([[[0.0, 2.0]], [[2.0, 0.0]]], rule).tolist() == [1]


@pytest.mark.parametrize("rule", PLAIN)
def test_huge_logits_do_not_overflow(rule):
    assert combine([[[0, 1e4, -1e4]], [[0, 2e4, -np.inf]]], rule).tolist() == [1]


def test_the_default_rule_is_minimum_energy():
    assert (combine(LOGITS) == combine(LOGITS, "min_energy")).all()


def test_random_selection_takes_each_device_about_equally():
    logits = np.eye(3)[:, None].repeat(3000, axis=1)
    assert np.bincount(combine(logits, "random")) / 3000 == pytest.approx(1 / 3, abs=0.03)


def test_the_oracle_is_right_exactly_where_some_device_is():
    labels = np.arange(200) % 6
    found = combine(LOGITS, "oracle", RuleContext(labels=labels))
    assert ((found == labels) == (LOGITS.argmax(axis=2) == labels).any(axis=0)).all()


@pytest.mark.parametrize(
    ("logits", "rule", "cause"),
    [
        (LOGITS, "soft_vot", "Did you mean 'soft_vote'"),
        (LOGITS[0], "soft_vote", r"\[K, N, C\]"),
        (LOGITS * np.nan, "soft_vote", "NaN"),
        (LOGITS, "oracle", "labels"),
    ],
)
def test_bad_arguments_are_named(logits, rule, cause):
    with pytest.raises(CefiError, match=cause):
        combine(logits, rule)
