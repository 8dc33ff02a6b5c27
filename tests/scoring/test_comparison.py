"""`evaluate` answers a member's question, also where one class is rare."""

import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from support.members import QUERIES, SHARED, SKEWED, X, Y, linear

from cefi import Evaluation, Federation
from cefi.scoring.comparison import Scored, compared
from cefi.scoring.evaluation import Answered


def rare(seed, count, gaps=(1.0, 2.0)):
    """Two noisy scorers of a class that 6% of the samples have."""
    rng = np.random.default_rng(seed)
    truth, common = np.arange(count) < 0.06 * count, rng.normal(size=count)
    scores = [expit(gap * truth + 0.7 * (common + rng.normal(size=count)) - 1.5) for gap in gaps]
    return truth, [np.column_stack([1 - score, score]) for score in scores]


def measured(truth, both):
    scored = (Scored(probabilities.argmax(1), probabilities) for probabilities in both)
    return compared(truth.astype(int), *scored)


def test_the_measures_are_scikit_learns():
    federation, truth = Federation(linear(SKEWED)).fit(X[SHARED]), Y[QUERIES]
    report, found = federation.evaluate(X[QUERIES], truth), federation.predict(X[QUERIES])
    assert list(report.measures["together"]) == pytest.approx(
        [
            metrics.accuracy_score(truth, found.labels),
            metrics.balanced_accuracy_score(truth, found.labels),
            metrics.roc_auc_score(truth, found.probabilities, multi_class="ovr"),
            -np.log(found.probabilities[np.arange(len(truth)), truth].clip(1e-6)).mean(),
        ]
    )
    assert str(report).startswith("Join: on these 303 samples, cooperation is better")


def test_each_interval_covers_the_true_gain_of_a_rare_class():
    true = {name: row[2] for name, row in measured(*rare(0, 200_000)).items()}
    trials = [measured(*rare(seed, 300)) for seed in range(1, 301)]
    for name, gain in true.items():
        low, high = np.array([trial[name][3:] for trial in trials]).T
        assert 0.92 < ((low < gain) & (gain < high)).mean() < 0.995, name


def evaluated(truth, solo, together, without_peers=None):
    names = np.array(["no", "yes"])
    given = {"solo": solo, "together": together, "without_peers": without_peers}
    answers = {who: Answered(names[p.argmax(1)], p) for who, p in given.items() if p is not None}
    return Evaluation.of(names[truth.astype(int)], **answers, classes=names, own_classes=names)


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ((0, 3), "Join:"),
        ((3, 0), "Do not join:"),
        ((2, 2), "There is no"),
        ((0, 3, 0), "Join:"),
        ((0, 3, 3), "There is no evidence for joining: .* than the method without peers"),
    ],
)
def test_the_verdict(gaps, verdict):
    truth, scores = rare(1, 500, gaps)
    assert re.match(verdict, evaluated(truth, *scores).verdict)


def test_a_sure_gain_that_is_too_small_to_matter_is_no_reason_to_join():
    truth, (solo, _) = rare(1, 5000)
    report = evaluated(truth, solo, 0.999 * solo + 0.001 * np.eye(2)[truth.astype(int)])
    assert report.measures.loc["log loss", "low"] > 0
    assert report.verdict.startswith("There is no evidence")


def test_the_calibration_is_the_mean_risk_beside_the_rate():
    truth, (solo, together) = rare(1, 500)
    found = evaluated(truth, solo, together).calibration.loc["yes"]
    assert list(found) == pytest.approx([0.06, solo[:, 1].mean(), together[:, 1].mean()])
