"""Layers stay with the model and the federation that they were fitted for."""

import numpy as np
import pytest
from support.members import EVEN, QUERIES, SHARED, SKEWED, X, accuracy, fitted, linear, network
from torch import nn

from cefi import CefiError, CefiWarning, Device, Federation
from cefi.core import progress

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def test_a_second_federation_leaves_the_first_as_it_was():
    first = fitted(linear())
    before = first.predict(X[:9]).scores
    with pytest.raises(CefiError, match="fitted by one that sends queries"):
        Federation(first.devices, "cefi_plus").predict(X[:9])
    second = Federation(first.devices, "cefi")
    with pytest.warns(CefiWarning, match="fitted by another method"):
        second.predict(X[:9])
    fitted(first.devices, "cefi_plus")
    for federation in (first, second):
        np.testing.assert_array_equal(federation.predict(X[:9]).scores, before)


def test_layers_are_refused_on_a_retrained_model_or_another_unnamed_device(tmp_path):
    def device(seed):
        return Device.from_torch(network(EVEN[0], nn.ReLU(), seed=seed))

    federation = fitted([device(0), *linear()[1:]])
    for index, old in enumerate(federation.devices):
        old.save(tmp_path / str(index))
    device(0).load(tmp_path / "0")
    with pytest.raises(CefiError, match="its head gives other features"):
        device(1).load(tmp_path / "0")
    with pytest.raises(CefiError, match="its tail gives other scores"):
        linear()[2].load(tmp_path / "1")
    federation.devices[0].head = device(1).head
    with pytest.raises(CefiError, match="fitted to another model"):
        Federation(federation.devices).predict(X[:9])


def test_a_device_without_counts_is_taken_to_be_like_its_peers():
    first, *others = linear(SKEWED)
    others = [Device(d.head, d.tail, d.classes, outputs="probabilities") for d in others]
    assert accuracy(fitted([first, *others])) > 0.85


def test_joining_and_leaving():
    *founders, newcomer = linear(SKEWED)
    federation = fitted(founders)
    with pytest.raises(CefiError, match="2 scores for 3 classes"):
        federation.join(Device(np.asarray, lambda x: x[:, :2], range(3)), X[SHARED])
    assert federation.devices == founders and accuracy(federation) > 0.7

    joined = federation.join(newcomer, X[SHARED]).predict(X[QUERIES], newcomer, absent=0)
    assert "scores/0" in newcomer.layers.states["known"]
    left = federation.leave(0).predict(X[QUERIES], newcomer)
    assert (joined.devices, left.devices) == ([1, 2], [0, 1])
    np.testing.assert_array_equal(joined.scores, left.scores)
    assert not {"scores/0", "class_counts/0"} & newcomer.layers.states["known"].keys()


def test_only_a_long_fit_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 1000)
    devices = fitted(linear()[:2], progress=True).devices
    monkeypatch.setattr(progress, "PATIENCE", 0)
    fitted(devices)  # this is no terminal
    assert not capsys.readouterr().err
    fitted(devices, progress=True)
    assert "device 1's CO layer" in capsys.readouterr().err
