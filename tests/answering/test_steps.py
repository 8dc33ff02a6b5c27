"""Probabilities, abstention, the stated class mix, and whether cooperation helps."""

import numpy as np
import pytest
from support.members import QUERIES, SKEWED, X, Y, accuracy, fitted, linear, skewed

from cefi import CefiError
from cefi.methods import count_rules
from cefi.scoring.evaluation import paired_gain

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
INPUTS, TRUTH = X[QUERIES], Y[QUERIES]


def test_doubtful_queries_are_left_unanswered():
    whole, found = (skewed().predict(INPUTS, min_confidence=least) for least in (0, 0.9))
    np.testing.assert_allclose(whole.probabilities.sum(1), 1)
    assert (whole.probabilities.argmax(1) == whole.labels).all() and whole.answered.all()
    assert (found.answered == (whole.confidence >= 0.9)).all()
    assert set(found.labels[~found.answered]) == {None}
    right = whole.labels == TRUTH
    assert (
        (found.labels == TRUTH)[found.answered].mean()
        > right.mean()
        > right[~found.answered].mean()
    )


@pytest.mark.parametrize("method", ["strict", "cefi_plus"])
def test_a_stated_class_mix_follows_bayes_rule(method):
    federation = skewed() if method == "strict" else fitted(linear(SKEWED), method)
    counts = np.bincount(Y[np.concatenate(SKEWED)])
    plain = federation.predict(INPUTS).probabilities
    found = federation.predict(INPUTS, class_mix=dict(enumerate(counts * [9, 1, 1, 1, 1, 1])))
    wanted, near = plain * [9, 1, 1, 1, 1, 1], found.familiarity == 1
    wanted /= wanted.sum(1)[:, None]
    np.testing.assert_allclose(found.probabilities[near], wanted[near], atol=1e-9)
    own = federation.predict(INPUTS, class_mix="own").labels
    assert set(own) == {0, 1, 2, 3} and (own == TRUTH)[TRUTH < 4].mean() > 0.93


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_mix": {7: 1}}, "unknown class '7'"),
        ({"class_mix": {1: 0}}, "one above 0"),
        ({"class_mix": "mine"}, "must be 'own'"),
        ({"min_confidence": 90}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(CefiError, match=cause):
        skewed().predict(INPUTS, **options)


def test_evaluate_agrees_with_the_own_model_and_with_predict():
    federation = skewed()
    found, device = federation.evaluate(INPUTS, TRUTH, 1), federation.devices[1]
    solo = np.array(device.classes)[device.tail(INPUTS).argmax(1)] == TRUTH
    together = federation.predict(INPUTS, 1).labels == TRUTH
    for row, rows in (
        (found.overall.loc["all"], TRUTH >= 0),
        (found.overall.loc["own classes"], TRUTH >= 2),
        (found.by_class.loc["0"], TRUTH == 0),
    ):
        assert list(row[:3]) == [rows.sum(), solo[rows].mean(), together[rows].mean()]
        assert row["low"] < row["gain"] == pytest.approx(row["together"] - row["solo"])
    without = {str(k): accuracy(federation, origin=1, absent=k) for k in (0, 2)}
    assert found.peers["without"].to_dict() == without and "own classes" in str(found)
    with pytest.raises(CefiError, match="no label is one of"):
        federation.evaluate(INPUTS, TRUTH + 10)


@pytest.mark.parametrize("samples", [15, 400])
def test_the_paired_interval_covers_the_true_gain(samples):
    outcomes = np.random.default_rng(0).choice(3, (500, samples), p=[0.1, 0.04, 0.86])
    _, low, high = np.array([paired_gain(row != 1, row != 0) for row in outcomes]).T
    assert ((low < 0.06) & (high > 0.06)).mean() > 0.93
    assert (high - low).mean() < 2.3 / samples**0.5


def test_the_shared_set_is_read_for_the_first_query_alone(monkeypatch):
    wanted = skewed().predict(INPUTS[:1]).scores
    monkeypatch.setattr(count_rules, "prior_shift", None)
    np.testing.assert_array_equal(skewed().predict(INPUTS[:1]).scores, wanted)
