"""A member's folder that commit 2dea93e wrote opens whole, and answers as it did."""

import json
import shutil

import numpy as np
import pytest
from released.staged_member import FOLDER, QUERIES, SETTINGS, SHARED, device
from support.network import cli

from cefi import CefiError

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def start(net, name, own):
    return net.member(name, ["cefi_auto"], own, SHARED, settings=SETTINGS)


@pytest.fixture
def folder(net):
    return shutil.copytree(FOLDER / "a", net.folder / "a", dirs_exist_ok=True)


def test_every_fit_keeps_its_state_and_its_answers(folder, net, capsys):
    assert cli("fits", folder, "--json") == 0
    assert json.loads(capsys.readouterr().out) == EXPECTED["fits"]
    member = start(net, "a", device("a"))
    fits = member.fits()
    assert list(fits["state"]) == ["earlier", "live, pinned", "staged"]
    assert fits.to_dict("records") == EXPECTED["fits"] and member.fit_name == fits["fit"][1]
    assert member.rollback().fit_name == fits["fit"][0]
    for fit, wanted in EXPECTED["answers"].items():
        found = member.promote(fit).predict(QUERIES).probabilities
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_its_epsilon_stays_spent_and_a_refit_on_the_same_records_is_free(folder, net):
    member, _ = start(net, "a", device("a")), start(net, "b", device("b"))
    assert list(member.device.privacy_spent) == EXPECTED["spent"]
    assert list(member.fit(members=["a", "b"]).device.privacy_spent) == EXPECTED["spent"]
    retrained = device("a", first_row=3)
    retrained.privacy_budget = 7
    with pytest.raises(CefiError, match="has spent epsilon 4, and 4 more would pass"):
        member.fit(members=["a", "b"], device=retrained)
