"""The rules of the check, on probabilities that are written down here."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from cefi.member.checking import LIVE, OWN_MODEL, Changes, Comparison, Evidence

DRAWS = np.random.default_rng(0)
SIGNS, NOISE = DRAWS.normal(size=(2, 3000))
LABELS = np.where(DRAWS.random(3000) < expit(SIGNS - 3), "ill", "well")


def risks(signs):
    """Of a rare outcome, which is hardly ever the likelier one."""
    return pd.DataFrame({"ill": expit(signs - 3), "well": 1 - expit(signs - 3)})


def sure_of(answers, classes="abcd"):
    return pd.DataFrame(
        [[0.01 + 0.9 * (c == one) for c in classes] for one in answers], None, [*classes]
    )


def compared(new, old, rival=LIVE, is_fair=True, labels=LABELS):
    return Comparison(rival, "rows", labels, new, old, is_fair)


def test_it_sees_a_worse_risk_where_the_accuracy_is_the_same():
    found = compared(risks(NOISE), risks(SIGNS))
    assert found.accuracies[0] == pytest.approx(found.accuracies[1], abs=0.003)
    assert found.losses[1].mean() == pytest.approx(log_loss(LABELS, risks(SIGNS)))
    verdict = Evidence(found).verdict()
    assert (
        not verdict.passes
        and f"its log loss is {log_loss(LABELS, risks(NOISE)):.3f}" in verdict.text
    )
    assert Evidence(compared(risks(SIGNS + NOISE / 5), risks(SIGNS))).verdict().passes


def test_one_unlucky_row_decides_nothing():
    labels = np.array([*"ab" * 8])
    assert not compared(sure_of("bb" + "ab" * 7), sure_of(labels), labels=labels).is_worse
    assert compared(sure_of("ba" * 3 + "ab" * 5), sure_of(labels), labels=labels).is_worse


def test_to_know_of_further_classes_is_no_fault():
    wider = (risks(SIGNS) * 0.8).assign(other=0.2)
    assert compared(wider, risks(SIGNS)).rise[0] == pytest.approx(0, abs=1e-9)
    changes = Changes.between("samples", sure_of("abbb" * 9, "ab"), sure_of("abcd" * 9))
    assert changes.share() == 0


@pytest.mark.parametrize(("is_fair", "hedges"), [(True, True), (False, True), (True, False)])
def test_the_own_models_log_loss_counts_only_on_rows_that_it_has_not_seen(is_fair, hedges):
    own = compared(risks(NOISE), risks(SIGNS), OWN_MODEL, is_fair)
    verdict = Evidence(against_own_model=own, hedges=hedges).verdict()
    assert verdict.passes != (is_fair and hedges)
    assert ("accuracy" if verdict.passes else "log loss") in verdict.text


def test_a_fit_that_is_no_step_down_may_replace_a_poor_one():
    own = compared(risks(NOISE), risks(SIGNS), OWN_MODEL)
    assert Evidence(compared(risks(NOISE), risks(-SIGNS)), own, hedges=True).verdict().passes


def test_a_change_in_who_is_at_risk_counts_and_noise_does_not():
    assert Changes.between("samples", risks(SIGNS), risks(-SIGNS)).share() > 0.9
    assert Changes.between("samples", risks(SIGNS), risks(SIGNS + NOISE / 4)).share() < 0.02


@pytest.mark.parametrize(
    ("after", "own_answers", "is_fair", "is_join", "passes"),
    [
        ("bacd", "abab", True, False, True),
        ("bacd", "abab", False, False, False),  # training rows vouch for nothing
        ("abdc", "abab", True, False, False),  # the own rows hold neither c nor d
        ("bacd", "abaa", True, False, False),  # they show no gain
        ("bacd", "abaa", True, True, True),  # which is enough for a newcomer
        ("abdc", "abaa", True, True, False),
    ],
)
def test_own_rows_vouch_only_for_what_they_show(after, own_answers, is_fair, is_join, passes):
    labels = np.array([*"abab" * 9])
    rows = compared(sure_of(own_answers * 9), sure_of("abaa" * 9), LIVE, is_fair, labels)
    changes = Changes.between("samples", sure_of("abcd" * 9), sure_of(after * 9))
    assert Evidence(rows, changes=changes, is_join=is_join).verdict().passes == passes
