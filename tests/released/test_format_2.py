"""Layers that commit 5e6fbf7 saved still load, and answer as they did."""

import json

import numpy as np
import pytest
from released import format_2
from released.format_2 import FOLDER, QUERIES, SHARED, as_text

from cefi import CefiError, Federation

ANSWERS = json.loads((FOLDER / "answers.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def loaded(fit, folder=FOLDER):
    devices = format_2.devices()
    for device in devices:
        device.load(folder / f"{fit}-{device.name}.safetensors")
    return Federation(devices)


@pytest.mark.parametrize("fit", format_2.FITS)
def test_they_answer_as_they_did_also_once_saved_again(fit, tmp_path):
    for device in loaded(fit).devices:
        device.save(tmp_path / f"{fit}-{device.name}.safetensors")
    for folder in (FOLDER, tmp_path):
        assert as_text(loaded(fit, folder).predict(QUERIES)) == ANSWERS[fit]


@pytest.mark.parametrize("fit", ["cefi_strict", "cefi_plus", "cefi_moments"])
def test_they_too_doubt_a_far_out_query(fit):
    found = loaded(fit).predict(np.vstack([QUERIES, [-999, 0, 0, 0]]))
    assert found.confidence[-1] < 0.34 and (found.familiarity[:-1] == 1).all()


def test_their_epsilon_counts_as_spent():
    federation = loaded("private")
    assert federation.devices[0].privacy_spent[0] == 4
    with pytest.raises(CefiError, match="would pass its budget"):
        federation.fit(SHARED)
