"""No file is lost to another device, and what a device has spent outlives its model."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from support.members import SHARED, SKEWED, X, Y, linear

from cefi import CefiError, CefiWarning, Device, Federation
from cefi.api.participant import DeviceParticipant

PRIVATE = {"privacy": {"epsilon": 4}}
DATA = X[SKEWED[0]], Y[SKEWED[0]]
pytestmark = pytest.mark.filterwarnings("ignore:device . tells nothing")


def north(strength=1.0, **options):
    model = LogisticRegression(C=strength).fit(*DATA)
    return Device.from_sklearn(model, data=DATA, name="north", **options)


def fit(device, settings=PRIVATE, shared=X[SHARED]):
    return Federation([device, linear(SKEWED)[1]], settings=settings).fit(shared)


def test_a_script_that_runs_again_adds_to_what_the_file_records(tmp_path):
    fit(north()).devices[0].save(tmp_path / "north")
    with pytest.warns(CefiWarning, match="has now spent epsilon 8"):
        fit(north()).devices[0].save(tmp_path / "north")
    (again := north()).load(tmp_path / "north")
    again.save(tmp_path / "north")
    assert again.privacy_spent[0] == 8


def test_a_retrained_model_takes_no_layers_but_knows_what_was_spent(tmp_path):
    fit(north()).devices[0].save(tmp_path / "north")
    retrained = north(0.01)
    with pytest.raises(CefiError, match="another model"):
        retrained.load(tmp_path / "north")
    assert retrained.privacy_spent[0] == 4
    with pytest.raises(CefiError, match="would pass its budget"):
        fit(retrained, shared=X[SHARED[1:]])
    fit(retrained).devices[0].save(tmp_path / "north")  # the stored message goes out again
    assert retrained.privacy_spent[0] == 4


def test_an_option_that_shapes_no_message_spends_nothing():
    device = north()
    for share in (0.8, 0.5):
        fit(device, PRIVATE | {"auto": {"own_share": share}})
    assert device.privacy_spent[0] == 4


@pytest.mark.parametrize("devices", [lambda: [north(), linear(SKEWED)[1]], linear])
def test_another_devices_file_is_kept(devices, tmp_path):
    first, second, *_ = Federation(devices()).fit(X[SHARED]).devices
    first.save(tmp_path / "layers")
    before = (tmp_path / "layers").read_bytes()
    with pytest.raises(CefiError, match="so it is kept"):
        second.save(tmp_path / "layers")
    assert (tmp_path / "layers").read_bytes() == before


def test_different_messages_of_the_same_records_are_counted_across_a_restart(tmp_path):
    def disclose(device, release, records=b"records"):
        DeviceParticipant(device, torch.device("cpu")).disclose(records, release)

    device = fit(north(release_limit=2), {}).devices[0]
    for release in (b"first", b"second", b"first"):
        disclose(device, release)
    device.save(tmp_path / "north")
    (again := north(release_limit=2)).load(tmp_path / "north")
    disclose(again, b"second")
    disclose(again, b"third", b"other records")
    with pytest.raises(CefiError, match="already sent 2 different messages"):
        disclose(again, b"third")


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
def test_a_join_sends_no_message_of_records_that_were_deleted(method, tmp_path):
    first, second = linear(SKEWED)[:2]  # only the first holds the class 1
    Federation([first, second], method).fit(X[SHARED])
    first.save(tmp_path / "first")
    kept = DATA[1] != 1
    again = Device.from_sklearn(first.wrapped[1][0], data=(DATA[0][kept], DATA[1][kept]))
    again.load(tmp_path / "first")
    federation = Federation([again, second], method)
    assert np.mean(federation.predict(X[Y == 1], 1).labels == 1) > 0.05
    federation.join(linear(SKEWED)[1], X[SHARED])
    assert not np.any(federation.predict(X[Y == 1], 1).labels == 1)
