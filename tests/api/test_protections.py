"""An epsilon or a defence is kept or refused, and never dropped. Its noise is drawn once."""

import math

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.members import EVEN, QUERIES, SHARED, X, Y, linear
from support.wires import listener

from cefi import CefiError, Device, Federation

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
PRIVATE, DEFENDED = {"privacy": {"epsilon": 8}}, {"defence": {"bits": 8}}


def reloaded(devices, folder):
    again = linear()[: len(devices)]
    for k, (old, new) in enumerate(zip(devices, again, strict=True)):
        old.save(folder / str(k))
        new.load(folder / str(k))
    return again


def release_of_device_1(devices, method=None, shared=X[SHARED], **options):
    sent, wrap = listener()
    Federation(devices, method, wrap=wrap, **options).fit(shared)
    return next(tensors for sender, tensors in sent if sender == 1)


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
@pytest.mark.parametrize("settings", [PRIVATE, DEFENDED])
@pytest.mark.parametrize("call", ["fit", "join"])
def test_loaded_layers_keep_their_method_and_protection(method, settings, call, tmp_path):
    *founders, newcomer = linear()
    Federation(founders, method, settings=settings).fit(X[SHARED])
    federation, before = Federation(reloaded(founders, tmp_path)), founders[0].layers.metadata
    getattr(federation, call)(*[newcomer] * (call == "join"), X[SHARED])
    for after in (device.layers.metadata for device in federation.devices):
        assert (after.method, after.settings) == (before.method, before.settings)


@pytest.mark.parametrize("settings", [PRIVATE, DEFENDED])
def test_a_protection_that_would_lapse_is_refused(settings):
    plain, (protected, other, _) = Federation(linear()[:2]).fit(X[SHARED]), linear()
    Federation([protected, other], settings=settings).fit(X[SHARED])
    with pytest.raises(CefiError, match="which this join would drop"):
        plain.join(protected, X[SHARED])
    with pytest.raises(CefiError, match=r"were fitted under the .* 'none'"):
        Federation(plain.devices, settings=settings).predict(X[QUERIES])
    with pytest.raises(CefiError, match="cannot be changed"):
        plain.settings = settings


def test_a_head_that_has_seen_the_data_is_refused_and_the_remedy_works():
    data = X[EVEN[0]], Y[EVEN[0]]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(*data)
    with pytest.raises(CefiError, match="Make the whole model the tail"):
        release_of_device_1([Device.from_sklearn(model, data=data), *linear()], settings=PRIVATE)
    whole = Device(np.asarray, model.predict_proba, range(6), outputs="probabilities", data=data)
    release_of_device_1([whole, *linear()], settings=PRIVATE)
    assert whole.privacy_spent == (8, 1e-5)


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
def test_a_release_is_sent_again_whatever_the_seed_and_after_a_restart(method, tmp_path):
    devices = linear()
    first = release_of_device_1(devices, method, settings=PRIVATE)
    torch.manual_seed(1)
    for same in (devices, reloaded(devices, tmp_path)):
        torch.testing.assert_close(release_of_device_1(same, seed=3), first, rtol=0, atol=0)
        assert same[1].privacy_spent[0] == 8
    strangers = [Device.from_sklearn(d.tail.__self__, data=d.data) for d in devices]
    other = release_of_device_1(strangers, method, settings=PRIVATE)  # they have other secrets
    assert (other["class_counts"] != first["class_counts"]).all()


def test_a_fit_that_would_pass_the_budget_is_refused_and_changes_nothing(tmp_path):
    devices = linear()
    release_of_device_1(devices, settings=PRIVATE)
    devices = reloaded(devices, tmp_path)
    layers = devices[0].layers
    with pytest.raises(CefiError, match="spent epsilon 8, and 8 more would pass its budget of 8"):
        release_of_device_1(devices, shared=X[SHARED[1:]])
    with pytest.raises(CefiError, match=r"this fit has no privacy\.epsilon"):
        release_of_device_1(devices, settings={"privacy": {"epsilon": None}})
    with pytest.raises(CefiError, match="are differentially private"):
        release_of_device_1(devices, "cefi_plus")
    assert devices[0].layers is layers and devices[0].privacy_spent[0] == 8

    for device in devices:
        device.privacy_budget = 16
    release_of_device_1(devices, shared=X[SHARED[1:]])
    assert devices[1].privacy_spent[0] == 16
    for device in devices:
        device.privacy_budget = math.inf
    exact = release_of_device_1(devices, settings={"privacy": {"epsilon": None}})
    assert exact["class_counts"].sum() == len(EVEN[1])


@pytest.mark.parametrize("defence", [{"bits": 8}, {"bits": 16}, {"clip": 2}, {"noise": 0.1}])
def test_the_default_answers_under_a_defence_also_once_a_member_has_left(defence):
    federation = Federation(linear(), settings={"defence": defence}).fit(X[SHARED])
    for _ in range(2):
        assert (federation.predict(X, 1).labels == Y).mean() > 0.9
        assert len({device.layers.metadata.fit for device in federation.devices}) == 1
        federation.leave(0)
