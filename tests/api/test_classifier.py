"""An origin as an ordinary estimator: in scikit-learn's tools, in another process, and in ONNX."""

import io
import pickle
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import inspection, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.members import EVEN, QUERIES, SHARED, SKEWED, X, Y, fitted, linear, network, skewed
from torch import nn

from cefi import CefiError, Device, Federation

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
FRAME = pd.DataFrame(X).add_prefix("p")
INPUTS, TRUTH = FRAME.iloc[QUERIES], Y[QUERIES]


def test_it_answers_as_its_origin_in_scikit_learns_tools_and_in_another_process(tmp_path):
    federation = Federation(linear(SKEWED, FRAME)).fit(FRAME.iloc[SHARED]).adapt(INPUTS, 1)
    model, wanted = federation.classifier(1), federation.predict(INPUTS, 1)
    assert list(model.classes_) == list(range(6)) and list(model.feature_names_in_) == list(FRAME)
    np.testing.assert_array_equal(model.predict_proba(INPUTS.to_numpy()), wanted.probabilities)
    assert model.score(INPUTS, TRUTH) == (wanted.labels == TRUTH).mean()
    assert metrics.get_scorer("roc_auc_ovr")(model, INPUTS, TRUTH) > 0.97
    assert cross_val_score(model, INPUTS, TRUTH, cv=2).min() > 0.85
    found = inspection.permutation_importance(model, INPUTS, TRUTH, n_repeats=1, random_state=0)
    assert found.importances_mean[0] == 0 < found.importances_mean.max()
    dependence = inspection.partial_dependence(model, INPUTS, ["p21"], grid_resolution=3)
    assert dependence["average"].shape == (6, 3)

    content = pickle.dumps((model, INPUTS))
    assert federation.devices[1].store.releases.secret not in content
    program = "import pickle, sys; m, x = pickle.load(sys.stdin.buffer); print(*m.predict(x))"
    said = subprocess.run([sys.executable, "-c", program], input=content, capture_output=True)
    assert list(map(int, said.stdout.split())) == list(wanted.labels)


def test_a_method_that_asks_the_peers_gives_none():
    with pytest.raises(CefiError, match="the peers answer each query"):
        skewed().classifier()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("method", "shared", "inputs"),
    [
        ("cefi_auto", SHARED, {"features", "own_logits"}),
        ("cefi_moments", SHARED, {"features", "own_logits"}),
        ("cefi_plus", SHARED[:50], {"tuned_features", "own_logits", "features"}),  # which leans
    ],
)
def test_onnxruntime_gives_the_same_probabilities(method, shared, inputs, tmp_path):
    data = X[EVEN[0]], Y[EVEN[0]]
    first = Device.from_torch(network(EVEN[0], nn.ReLU()), data=data, tune_head=True)
    model = fitted([first, *linear(SKEWED)[1:]], method, X[shared]).classifier()
    model.to_onnx(tmp_path / "part.onnx", X[:2])
    session = onnxruntime.InferenceSession(tmp_path / "part.onnx")
    assert {given.name for given in session.get_inputs()} == inputs
    assert b".py" not in (tmp_path / "part.onnx").read_bytes()
    wild = np.where(np.arange(64) == 20, -999, X[:50])
    for queries in (X[:1], np.vstack([X, X, X[:5] * 30, wild])):
        (found,) = session.run(None, model.onnx_inputs(queries))
        np.testing.assert_allclose(found, model.predict_proba(queries), atol=1e-4)


def our_names_in(content):
    names = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            names.update([name] if module.startswith("cefi") else [])
            return super().find_class(module, name)

    Reader(io.BytesIO(content)).load()
    return names


@pytest.mark.parametrize("form", ["pipeline", "torch", "rows alone"])
def test_a_pickle_names_only_the_public_class(form):
    data = X[EVEN[0]], Y[EVEN[0]]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(*data)
    first = {
        "pipeline": lambda: Device.from_sklearn(pipeline, data=data),
        "torch": lambda: Device.from_torch(network(EVEN[0], nn.ReLU()), data=data),
        "rows alone": lambda: Device.from_data(data),
    }[form]()
    model = Federation([first, *linear(SKEWED)[1:]]).fit(X[SHARED]).classifier()
    content = pickle.dumps(model)
    assert our_names_in(content) == {"Classifier"}
    np.testing.assert_array_equal(pickle.loads(content).predict_proba(X), model.predict_proba(X))
    assert model.fit(X, Y, sample_weight=Y) is model
