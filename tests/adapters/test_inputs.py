"""Inputs and models of every ordinary kind give the answers that plain ones give."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.members import (
    EVEN,
    QUERIES,
    QUICK,
    SHARED,
    X,
    Y,
    accuracy,
    fitted,
    linear,
    network,
    trained,
)
from torch import nn

from cefi import CefiError, Device, Federation

pytestmark = pytest.mark.filterwarnings(
    "ignore::cefi.CefiWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
FRAME = pd.DataFrame(X, columns=[f"p{k}" for k in range(64)])


def reloaded(federation, fresh, folder):
    for k, (old, new) in enumerate(zip(federation.devices, fresh, strict=True)):
        old.save(folder / f"layers-{k}")
        new.load(folder / f"layers-{k}")
    return Federation(fresh)


@pytest.mark.parametrize("method", [QUICK, "cefi_plus"])
@pytest.mark.parametrize("fault", ["wide column", "wild cell", "far from zero"])
def test_unscaled_columns(method, fault, tmp_path):
    inputs = X + 1e5 if fault == "far from zero" else X.copy()
    if fault == "wide column":
        inputs[:, 0] = np.random.default_rng(0).uniform(0, 1000, len(X))
    shared = inputs[SHARED]
    shared[7, 20] = 9999 if fault == "wild cell" else shared[7, 20]

    def devices():
        pairs = [(inputs[rows], Y[rows]) for rows in EVEN]
        models = (make_pipeline(StandardScaler(), LogisticRegression()).fit(*p) for p in pairs)
        return [
            Device(np.asarray, model.predict_proba, range(6), outputs="probabilities", data=pair)
            for model, pair in zip(models, pairs, strict=True)
        ]

    federation = fitted(devices(), method, shared)
    assert (
        accuracy(federation, inputs)
        == accuracy(reloaded(federation, devices(), tmp_path), inputs)
        > 0.9
    )


def test_frames_are_read_by_name_and_may_have_boolean_and_nullable_columns(tmp_path):
    frame = FRAME.assign(dark=X[:, 20] > 0.5, ink=pd.array((X[:, 21] * 3).astype(int), "Int64"))
    federation, queries = (
        fitted(linear(inputs=frame), shared=frame.iloc[SHARED]),
        frame.iloc[QUERIES],
    )
    assert accuracy(federation, frame) > 0.9
    for group in (federation, reloaded(federation, linear(inputs=frame), tmp_path)):
        turned = group.predict(queries.iloc[:, ::-1].assign(note="spare"))
        np.testing.assert_array_equal(turned.scores, federation.predict(queries).scores)
    with pytest.raises(CefiError, match=r"lacks the columns \['p3'\]"):
        federation.predict(queries.drop(columns="p3"))


def test_a_model_that_knows_no_names_gets_the_shared_sets_order():
    devices = [Device.from_torch(network(rows, nn.ReLU())) for rows in EVEN[:2]]
    federation = fitted(devices, shared=FRAME.iloc[SHARED])
    assert accuracy(federation, FRAME.iloc[:, ::-1]) == accuracy(federation, FRAME) > 0.9


def test_coo_matrices_under_inference_mode_with_a_numpy_position():
    with torch.inference_mode():
        federation = fitted(linear(), shared=sparse.coo_matrix(X[SHARED]))
    found = federation.predict(sparse.coo_matrix(X[QUERIES]), np.int64(0), absent=np.int64(1))
    assert found.devices == [0, 2] and (found.labels == Y[QUERIES]).mean() > 0.9


@pytest.mark.parametrize("method", [QUICK, "cefi_plus"])
def test_integer_inputs(method):
    bits = (X > 0.5).astype(int)
    devices = [
        Device.from_torch(network(rows, nn.ReLU()), data=(bits[rows], Y[rows]), tune_head=True)
        for rows in EVEN[:2]
    ]
    assert accuracy(fitted(devices, method, bits[SHARED]), bits) > 0.85


def test_a_missing_value_is_answered_if_the_own_model_answers_it(tmp_path):
    holes = np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)
    model = HistGradientBoostingClassifier(max_iter=5).fit(holes[EVEN[0]], Y[EVEN[0]])
    federation = fitted([Device.from_sklearn(model), *linear()[1:]])
    loaded = reloaded(federation, [Device.from_sklearn(model), *linear()[1:]], tmp_path)
    assert accuracy(federation, holes) == accuracy(loaded, holes) > 0.9
    with pytest.raises(CefiError, match=r"the model fails on this .* contains NaN"):
        federation.predict(holes, origin=1)


def test_a_tail_that_works_in_place():
    def scores(inplace):
        models = (network(rows, nn.ReLU(inplace)) for rows in EVEN[:2])
        federation = fitted([Device.from_torch(model, 1) for model in models])
        return federation.predict(X[QUERIES]).scores

    np.testing.assert_array_equal(scores(True), scores(False))


@pytest.mark.parametrize("form", ["module", "method", "function"])
def test_a_model_in_train_mode_is_unchanged_by_threads(form):
    model = network(EVEN[0], nn.BatchNorm1d(24), nn.Dropout())
    body, before = model[:3], copy.deepcopy(model.state_dict())
    heads = {"module": body, "method": body.forward}
    head = heads.get(form, lambda inputs: body(torch.tensor(inputs).float()))
    federation = fitted([Device(head, model[3], range(6)), linear()[1]])
    wanted = federation.predict(X[:50]).scores
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(federation.predict, [X[:50]] * 40):
            np.testing.assert_array_equal(found.scores, wanted)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(part.training for part in model.modules())


class Branched(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.first, self.bend = nn.Linear(24, 6), nn.Linear(64, 24), nn.ReLU()

    def forward(self, inputs):
        return self.fc(self.bend(self.first(inputs)) + inputs[:, :24])


def test_from_torch_splits_a_model_that_is_no_sequence():
    model, inputs = trained(Branched(), EVEN[0]), torch.tensor(X[:9]).float()
    device = Device.from_torch(model, "fc")
    features, logits = device.features_and_logits(inputs)
    assert device.classes == list(range(6)) and features.shape == (9, 24)
    torch.testing.assert_close(logits, model(inputs).detach())
    for split_at in ("bend", None):  # part of the input goes around the first
        torch.testing.assert_close(
            Device.from_torch(model, split_at).features_and_logits(inputs)[1], logits
        )
    with pytest.raises(CefiError, match="Did you mean 'fc'"):
        Device.from_torch(model, "fc1")
    assert Device.from_torch(nn.Sequential(model, nn.Softmax(1)), 0).outputs == "probabilities"


@pytest.mark.parametrize("last", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("classes", [2, 6])
def test_from_sklearn_answers_as_the_estimator_does(last, classes):
    model = make_pipeline(StandardScaler(), last).fit(X, np.array(list("uvwxyz"))[Y % classes])
    device = Device.from_sklearn(model)
    features, logits = device.features_and_logits(X[:50])
    np.testing.assert_allclose(features, model[0].transform(X[:50]), atol=1e-5)
    assert (np.array(device.classes)[logits.argmax(1)] == model.predict(X[:50])).all()
    with pytest.raises(CefiError, match="needs a fitted classifier"):
        Device.from_sklearn(LogisticRegression())
