"""Layers, pickled classifiers and spent epsilons of commit 2dea93e open, and answer as they did."""

import pickle

import numpy as np
import pytest
from released import format_2, format_3
from released.format_2 import QUERIES, SHARED
from released.format_3 import FOLDER

from cefi import CefiError, Federation

ANSWERS = dict(np.load(FOLDER / "answers.npz"))
pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def loaded(fit, folder=FOLDER):
    devices = format_2.devices()
    for device in devices:
        device.load(folder / f"{fit}-{device.name}.safetensors")
    return devices


@pytest.mark.parametrize("fit", format_3.FITS)
def test_layers_answer_as_they_did_also_once_saved_again(fit, tmp_path):
    for device in loaded(fit):
        device.save(tmp_path / f"{fit}-{device.name}.safetensors")
    for folder in (FOLDER, tmp_path):
        found = Federation(loaded(fit, folder)).predict(QUERIES)
        assert found.familiarity.min() == 1
        np.testing.assert_allclose(found.probabilities, ANSWERS[fit], atol=1e-5)


@pytest.mark.parametrize("kind", format_3.PICKLED)
def test_a_classifier_answers_as_it_did_also_once_pickled_again(kind):
    old = pickle.loads((FOLDER / f"{kind}.pickle").read_bytes())
    content = pickle.dumps(old)
    for classifier in (old, pickle.loads(content)):
        found = classifier.predict_proba(format_3.inputs_for(kind, QUERIES))
        np.testing.assert_allclose(found, ANSWERS[f"pickled_{kind}"], atol=1e-5)
    assert b"own_scatter" not in content and b"shared_view" not in content


@pytest.mark.parametrize("fit", format_3.PRIVATE)
def test_a_stored_release_is_sent_again_for_nothing(fit):
    devices = loaded(fit)
    federation = format_3.federation(devices, *format_3.PRIVATE[fit]).fit(SHARED)
    assert [device.privacy_spent[0] for device in devices] == [4, 4]
    with pytest.raises(CefiError, match="would pass its budget"):
        federation.fit(SHARED[1:])
