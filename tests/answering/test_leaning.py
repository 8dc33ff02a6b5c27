"""A poor shared set is named, and the answers then lean on the origin's own model."""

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

from cefi import CefiWarning, Federation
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
    with pytest.warns(CefiWarning, match="too seldom in the shared set"):
        fitted(linear(), shared=noise)


def test_the_papers_method_keeps_its_answer_on_a_poor_shared_set():
    with pytest.warns(CefiWarning, match="5 samples for 6 classes"):
        federation = fitted(linear(), "cefi", X[SHARED[:5]])
    found, plain = (federation.predict(INPUTS, lean=lean).scores for lean in (None, False))
    np.testing.assert_array_equal(found, plain)
