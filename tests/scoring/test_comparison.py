"""`evaluate` answers a member's question, also where one class is rare."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from support.members import QUERIES, SHARED, SKEWED, X, Y, linear

from cefi import Evaluation, Federation
from cefi.scoring.comparison import Scored, measures


def rare(seed, count, gaps=(1.0, 2.0)):
    """Two noisy scorers of a class that 6% of the samples have."""
    rng = np.random.default_rng(seed)
    truth, common = np.arange(count) < 0.06 * count, rng.normal(size=count)
    scores = [expit(gap * truth + 0.7 * (common + rng.normal(size=count)) - 1.5) for gap in gaps]
    return truth, [np.column_stack([1 - score, score]) for score in scores]


def measured(truth, both):
    scored = (Scored(probabilities.argmax(1) == truth, probabilities) for probabilities in both)
    return measures(np.eye(2, dtype=bool)[truth.astype(int)], *scored)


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


@pytest.mark.parametrize(
    ("gaps", "verdict"), [((0, 3), "Join:"), ((3, 0), "Do not join:"), ((2, 2), "There is no")]
)
def test_the_verdict(gaps, verdict):
    truth, both = rare(1, 500, gaps)
    names = np.array(["no", "yes"])
    answers = ((names[scores.argmax(1)], scores) for scores in both)
    report = Evaluation.of(names[truth.astype(int)], *answers, {}, list(names), list(names))
    assert report.verdict.startswith(verdict)
