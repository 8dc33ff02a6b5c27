"""A model is judged on rows that it has not seen, and must be the one that was wrapped."""

import numpy as np
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from support.members import EVEN, QUERIES, SHARED, X, Y, linear, network, trained

from cefi import CefiError, Device, Federation
from cefi.api.participant import DeviceParticipant

DATA = X[EVEN[0]], Y[EVEN[0]]


def unseen(device):
    return DeviceParticipant(device, torch.device("cpu"), X[SHARED]).unseen()


def accuracy(found):
    return float((found.logits.argmax(1) == found.labels).float().mean())


@pytest.mark.parametrize("copies", [1, 3])
def test_a_model_that_has_learnt_random_labels_by_heart_scores_at_chance(copies):
    data = DATA[0].repeat(copies, 0), np.random.default_rng(0).permutation(DATA[1]).repeat(copies)
    model = KNeighborsClassifier(1).fit(*data)
    parts = Device(np.asarray, model.predict_proba, range(6), outputs="probabilities", data=data)
    assert model.score(*data) == 1
    for device in (Device.from_sklearn(model, data=data), parts):
        assert unseen(device).are_records and accuracy(unseen(device)) < 0.3


def test_scores_that_are_no_probabilities_and_a_class_of_one_row():
    data = DATA[0], np.r_[9, DATA[1][1:]]
    found = unseen(Device.from_sklearn(LinearSVC().fit(*data), data=data))
    assert accuracy(found) > 0.9 and found.logits[0].argmax() != 6


def test_a_model_that_cannot_be_refitted_is_judged_on_held_out_rows_or_on_none():
    frozen = FrozenEstimator(LogisticRegression().fit(*DATA))
    for model in (frozen, CalibratedClassifierCV(frozen).fit(*DATA)):
        assert unseen(Device.from_sklearn(model, data=DATA)) is None
    net = network(EVEN[0])
    assert unseen(Device.from_torch(net, data=DATA)) is None
    found = unseen(Device.from_torch(net, data=DATA, held_out=(X[QUERIES], Y[QUERIES])))
    assert not found.are_records and found.labels.tolist() == Y[QUERIES].tolist()


@pytest.mark.parametrize("form", ["estimator", "without data", "function", "torch"])
def test_a_model_that_was_trained_again_after_it_was_wrapped_is_refused(form):
    model, net = LogisticRegression().fit(*DATA), network(EVEN[0])
    device = {
        "estimator": lambda: Device.from_sklearn(model, data=DATA),
        "without data": lambda: Device.from_sklearn(model),
        "function": lambda: Device(
            np.asarray, lambda rows: model.decision_function(rows), range(6), data=DATA
        ),
        "torch": lambda: Device.from_torch(net),
    }[form]()
    model.fit(X[EVEN[1]], Y[EVEN[1]])
    trained(net, EVEN[1])
    with pytest.raises(CefiError, match="has changed since it was wrapped"):
        Federation([device, *linear()[1:]]).fit(X[SHARED])
