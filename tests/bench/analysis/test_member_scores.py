"""What a member cares about: its own mix, ranking, and intervals that cover the test rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from support.runs import accuracy, run_here, suite

from cefi.bench.analysis import accuracy as measures
from cefi.bench.report.statistics import paired
from cefi.scoring.measures import measured


def test_auc_and_balanced_accuracy_are_scikit_learns():
    rng = np.random.default_rng(0)
    labels, weights = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.integers(1, 4, (200, 3))
    weights[np.arange(200), labels] += 1
    scores = weights / weights.sum(1, keepdims=True)  # with many ties
    wanted = roc_auc_score(labels, scores, multi_class="ovr")
    answered = scores.argmax(1)
    found = measured(labels, answered, scores)
    assert found["auc"] == pytest.approx(wanted)
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, answered))
    assert np.isnan(measured(labels * 0, answered, scores)["auc"])


def test_guessing_names_the_commonest_class_of_the_counts_and_gives_their_shares():
    found = measures.guessing(np.array([0, 0, 0, 1]), counts=np.array([2, 7]))
    assert found == pytest.approx((0.25, -np.log([0.25, 0.25, 0.25, 0.75]).mean()))


def test_the_own_mix_weighs_each_class_by_the_devices_share():
    labels, is_right = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([1, 1, 1, 1, 1, 0, 0])
    assert measures.mix_weights(labels, np.array([10, 30, 0])) @ is_right == 0.25 + 0.75 / 2


def test_seeds_that_agree_on_a_small_test_set_still_leave_an_interval():
    labels = np.arange(100) % 2
    folds = measures.folds_of(labels, labels * 0)

    def rows(is_right):
        row = {
            "accuracy": is_right.mean(),
            "folds": measures.by_fold(is_right, labels * 0 + 1, folds),
        }
        return pd.DataFrame([row | {"seed": seed, "origin": 0} for seed in range(5)])

    first, second = np.random.default_rng(0).random((2, 100)) < 0.7
    found = paired(rows(first), rows(second))
    by_rows = 1.96 * (1.0 * first - second).std() / 10
    assert 0.6 * by_rows < found.half_width < 1.8 * by_rows
    assert paired(rows(first).assign(folds=""), rows(second)).half_width == pytest.approx(0)


def test_every_method_has_the_scores_and_solo_is_good_only_at_home(workdir):
    metrics = run_here(suite(partition="disjoint", methods=["solo", "centralised", "cefi"]))
    assert metrics[["mix_accuracy", "auc", "balanced_accuracy"]].notna().all(axis=None)
    solo = metrics[metrics["method"] == "solo"]
    assert solo["mix_accuracy"].min() > 0.85 and solo["accuracy"].max() < 0.45


@pytest.mark.parametrize(
    ("fault", "least_loss"), [("shifted_labels", 0.1), ("wrong_units", 0), ("inflated_counts", 0)]
)
def test_a_bad_peer_is_not_scored_and_reaches_the_others(fault, least_loss, workdir):
    settings = {"partition": {"bad_peers": [0, 1], "fault": fault}}
    metrics = run_here(suite(settings, methods=["solo", "cefi_moments"]))
    good, bad = (rows for _, rows in metrics.groupby("sweep"))
    assert set(bad["origin"]) == {0, 1}
    good = good[good["origin"] < 2]
    assert accuracy(bad, "solo") == accuracy(good, "solo")
    assert accuracy(good, "cefi_moments") - accuracy(bad, "cefi_moments") > least_loss
