"""What used to give a wrong answer in silence is now honoured or refused, and files are private."""

import json
import pickle
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.members import (
    EVEN,
    QUERIES,
    QUICK,
    SHARED,
    SKEWED,
    X,
    Y,
    fitted,
    linear,
    network,
    trained,
)
from support.runs import run_here, suite
from torch import nn

from cefi import CefiError, Device, Federation
from cefi.adapters.fingerprint import Fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


@pytest.mark.parametrize("queries", [X[:1], X[QUERIES]])
def test_a_model_that_changes_after_the_fit_is_refused(queries):
    model, data = network(EVEN[0], nn.ReLU()), (X[EVEN[1]], Y[EVEN[1]])
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(*data)
    federation = Federation([Device.from_torch(model), Device.from_sklearn(pipeline)]).fit(
        X[SHARED]
    )
    changes = lambda: trained(model, SKEWED[1]), lambda: pipeline.fit(data[0] * 3, data[1])
    for origin, change in enumerate(changes):
        federation.predict(X[QUERIES], origin)
        change()
        with pytest.raises(CefiError, match="A retrained model needs a new fit"):
            federation.predict(queries, origin)


def test_a_device_whose_layers_are_not_loaded_cannot_leave():
    *founders, _ = Federation(linear(SKEWED)).fit(X[SHARED]).devices
    with pytest.raises(CefiError, match="has no layers"):
        Federation([*founders, linear(SKEWED)[2]]).leave(2)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("cefi_auto", {"co": {"epochs": 3}}, r"does not read the settings \['co.epochs'\]"),
        ("cefi_strict", {"ce": {"epochs": 3}, "local": {"lr": 1}}, "'ce.epochs', 'local.lr'"),
        ("fed_avg", {"fed_et": {"server_steps": 3}}, "fed_et.server_steps"),
        ("cefi_moments", {"privacy": {"delta": 1e-3}}, "privacy.delta"),
        ("cefi_auto", {"defence": {"width": 4}}, "would change none"),
        ("cefi_plus", {"defence": {"noise": 1, "in_fit": False}}, "would change none"),
        ("cefi_plus", {"defence": {"bits": 8, "covers": "embeddings"}}, "would change none"),
        ("fed_et", {"defence": {"hard_labels": True}}, "would change none"),
        ("cefi_strict", {"defence": {"top_k": 6, "width": 999}}, "would change none"),
        ("solo", {"defence": {"bits": 8}}, "would change none"),
    ],
)
def test_a_setting_without_effect_is_refused(method, settings, cause):
    with pytest.raises(CefiError, match=cause):
        Federation(linear(), method, settings=settings).fit(X[SHARED])


def test_counts_beside_data_are_honoured_or_refused():
    first, *others = linear()
    options = {"outputs": "probabilities", "data": first.data, "class_counts": [9, 1, 1, 1, 1, 1]}
    devices = [Device(first.head, first.tail, first.classes, **options), *others]
    with pytest.raises(CefiError, match="its class_counts differ"):
        Federation(devices).fit(X[SHARED])
    assert fitted(devices).devices[0].layers.states["known"]["class_counts"][0] == 9


def test_fits_in_two_threads_equal_the_same_fits_alone():
    def scores(method):
        return fitted(linear(), method).predict(X[QUERIES]).scores

    methods = [QUICK, "cefi_plus"] * 2
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(scores, methods)), list(map(scores, methods)))


def test_a_federation_pickles_after_it_has_answered():
    federation = fitted(linear())
    wanted = federation.predict(X[:9]).scores
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(federation)).predict(X[:9]).scores, wanted
    )


def test_saved_layers_are_private_and_hold_no_raw_row(tmp_path):
    wards = np.array(["oncology", "maternity"])[Y % 2]
    frame = pd.DataFrame(X + np.random.default_rng(0).normal(size=X.shape) / 100).add_prefix("p")
    frame = frame.assign(patient=[f"Doe{n}" for n in range(len(X))], ward=wards)
    kept = make_column_transformer(("passthrough", list(frame)[:64]))
    model = make_pipeline(kept, LogisticRegression()).fit(frame.iloc[EVEN[0]], Y[EVEN[0]])
    device, path = Device.from_sklearn(model), tmp_path / "layers"
    Federation([device, Device.from_sklearn(model)]).fit(frame.iloc[SHARED])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(device.save, [path] * 12))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and list(tmp_path.iterdir()) == [path]
    assert b"Doe" not in path.read_bytes() and b"oncology" not in path.read_bytes()
    dummies = Fingerprint.of(device.layers.states["known"]).samples
    gaps = torch.cdist(*(torch.tensor(rows.iloc[:, :64].to_numpy()) for rows in (dummies, frame)))
    assert len(dummies) == 32 and gaps.min() > 0.5
    Device.from_sklearn(model).load(path)


def test_saving_spares_a_file_that_is_not_ours_and_the_header_is_checked(tmp_path):
    device, path = Federation(linear()).fit(X[SHARED]).devices[0], tmp_path / "model.safetensors"
    safetensors.torch.save_file({"weight": torch.ones(2)}, path)
    with pytest.raises(CefiError, match="holds no cooperative layers, so it is kept"):
        device.save(path)
    assert safetensors.torch.load_file(path).keys() == {"weight"}
    device.save(path := tmp_path / "layers")
    swapped = json.dumps([1, 0, 2, 3, 4, 5]).encode()
    path.write_bytes(path.read_bytes().replace(json.dumps([*range(6)]).encode(), swapped))
    with pytest.raises(CefiError, match="it is damaged"):
        linear()[0].load(path)


def test_the_cache_of_a_users_own_data_is_private(workdir):
    np.savez("mine.npz", x=X[:200], y=Y[:200])
    own = {"datasets": {"mine": {"path": "mine.npz"}}}
    run_here(suite(top=own, dataset=["mine", "digits"], methods=["solo"]))
    files = list(Path("results/cache").glob("*/*/*.npz"))
    private = {file for file in files if not file.stat().st_mode & 0o077}
    assert private == {file for file in files if "mine" in file.parent.name} != set()
