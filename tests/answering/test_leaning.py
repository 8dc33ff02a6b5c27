"""Cooperation is no worse than Solo, or it warns and says why."""

import numpy as np
import pytest
from support.members import (
    EVEN,
    QUERIES,
    SHARED,
    SKEWED,
    X,
    Y,
    accuracy,
    fitted,
    linear,
)

from cefi import CefiWarning, Device, Federation
from cefi.bench.analysis.accuracy import calibration_error

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
INPUTS, TRUTH = X[QUERIES], Y[QUERIES]
POOR = {
    "5 samples for 6 classes": X[SHARED[:5]],
    r"finds the classes \[3, 4, 5\] too seldom": X[SHARED[Y[SHARED] < 3]],
    r"finds the classes \[2, 3, 4, 5\] too seldom": np.vstack([X[Y < 2], X[SHARED[:100]]]),
}


def solo(device):
    return (device.tail(INPUTS).argmax(1) == TRUTH).mean()


@pytest.mark.parametrize("method", ["cefi_strict", "cefi_plus"])
def test_a_sound_fit_has_no_doubts_and_its_probabilities_are_calibrated(method):
    federation = Federation(linear(SKEWED), method).fit(X[SHARED])
    answers = [federation.predict(INPUTS, origin) for origin in range(3)]
    assert [found.doubts for found in answers] == [[], [], []]
    pairs = np.hstack([[found.confidence, found.labels == TRUTH] for found in answers])
    assert calibration_error(*pairs) < 0.05


@pytest.mark.parametrize("cause", POOR)
def test_a_poor_shared_set_is_named_and_does_no_harm(cause, tmp_path):
    with pytest.warns(CefiWarning, match=cause):
        federation = fitted(linear(), shared=POOR[cause])
    least = solo(federation.devices[0]) - 0.02
    assert accuracy(federation) > least > accuracy(federation, lean=False)
    federation.devices[0].save(tmp_path / "layers")
    (device,) = linear(EVEN[:1])
    device.load(tmp_path / "layers")
    with pytest.warns(CefiWarning, match=cause):
        Federation([device]).predict(INPUTS[:1])


def test_a_shared_set_from_elsewhere_is_named():
    noise = np.random.default_rng(0).normal(size=(300, 64)) * (np.arange(64) % 8 == 3)
    with pytest.warns(CefiWarning, match="unlike those data"):
        fitted(linear(), shared=noise)


def test_cefi_warns_of_a_garbage_member_and_keeps_the_papers_answer():
    weights = np.random.default_rng(0).normal(size=(64, 6)) * 30
    garbage = Device(np.asarray, lambda x: x @ weights, range(6), name="odd")
    federation = fitted([*linear()[:2], garbage], "cefi")
    loud = federation.predict(INPUTS, rule="logit_mean")
    assert "come from the device odd" in loud.doubts[-1]
    found = federation.predict(INPUTS)
    assert found.doubts and (found.labels == TRUTH).mean() < 0.8
    np.testing.assert_array_equal(found.scores, federation.predict(INPUTS, lean=False).scores)
    assert accuracy(federation, absent="odd") > 0.9


def test_queries_of_the_own_classes_alone_are_pointed_out():
    federation = fitted(linear([rows[Y[rows] // 2 == k] for k, rows in enumerate(EVEN)]))
    own = INPUTS[TRUTH < 2]
    assert "class_mix='own'" in federation.predict(own).doubts[0]
    assert not federation.predict(own, class_mix="own").doubts
