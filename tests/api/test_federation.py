import copy

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from support.runs import BRIEF
from support.settings import read_by
from torch import nn

from cefi import CefiError, Device, Federation
from cefi.protocol.node import FLOOR
from cefi.stored import tensor_files

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
WORDS = np.array(["zero", "one", "two", "three", "four", "five"])
X, Y = load_digits(n_class=6, return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(X))
X, Y = X[ORDER] / 16, WORDS[Y[ORDER]]
SHARED, QUERIES, TRUTH = X[600:900], X[900:], Y[900:]


def own(classes):
    rows = np.isin(Y[:600], classes)
    return X[:600][rows], Y[:600][rows]


def sklearn_device(classes, name):
    inputs, labels = own(classes)
    model = LogisticRegression().fit(inputs, labels)
    options = {"outputs": "probabilities", "data": (inputs, labels), "name": name}
    return Device(lambda x: x, model.predict_proba, model.classes_, **options)


def torch_device(classes, name, tune_head=False):
    torch.manual_seed(0)
    inputs, labels = own(classes)
    model = nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Dropout(), nn.Linear(48, len(classes)))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    targets = torch.tensor([classes.index(label) for label in labels])
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.tensor(inputs).float()), targets).backward()
        optimiser.step()
    data = (inputs, labels)
    return Device(model[:3], model[3], classes, data=data, tune_head=tune_head, name=name)


def devices(**options):
    return [
        sklearn_device(["zero", "one"], "a"),
        torch_device(["three", "two"], "b", **options),
        sklearn_device(["five", "four", "zero"], "c"),
    ]


def fitted(method="cefi_strict", members=None, seed=0):
    return Federation(members or devices(), method, settings=read_by(method, BRIEF), seed=seed).fit(
        SHARED
    )


@pytest.mark.parametrize(
    ("method", "least"), [("cefi", 0.45), ("cefi_strict", 0.6), ("cefi_plus", 0.9), ("ds_fl", 0.55)]
)
def test_every_origin_answers_for_classes_that_it_never_saw(method, least):
    federation = fitted(method)
    for origin in "abc":
        rule = "soft_vote" if method == "cefi" else None
        assert (federation.predict(QUERIES, origin, rule=rule).labels == TRUTH).mean() > least


def test_a_prediction_has_each_devices_scores_and_its_bytes():
    federation = fitted("cefi")
    found = federation.predict(QUERIES[:5], origin=1)
    assert found.classes == sorted(WORDS) and found.device_scores.shape == (3, 5, 6)
    assert found.bytes_sent == 5 * 2 * (32 + 6) * 4
    assert set(federation.training_bytes) == {
        "embedding",
        "gradient",
        "class_names",
        "sizes",
        "digests",
    }
    assert fitted("cefi_plus").predict(QUERIES).bytes_sent == 0


def test_the_order_of_a_devices_classes_does_not_matter():
    members = devices()
    first = members[0]
    options = {"outputs": "probabilities", "data": first.data}
    members[0] = Device(
        first.head, lambda x: first.tail(x)[:, ::-1], first.classes[::-1], **options
    )
    found = (fitted(members=group).predict(QUERIES).scores for group in (members, devices()))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_zeros_and_unknown_classes_get_the_floor():
    options = {"outputs": "probabilities"}
    members = [Device(np.asarray, np.asarray, names, **options) for names in ("ba", "ac")]
    found = Federation(members, "input_sharing").fit(np.eye(2)).predict([[1.0, 0.0]])
    assert np.exp(found.device_scores[0, 0]) == pytest.approx([FLOOR, 1, FLOOR], rel=1e-3)


def test_prediction_goes_on_without_absent_devices():
    federation = fitted()
    whole, found = (federation.predict(QUERIES, "b", absent=gone) for gone in ([], ["a"]))
    assert found.devices == [1, 2] and found.bytes_sent == whole.bytes_sent / 2
    assert "one" not in found.labels and (found.labels == TRUTH)[TRUTH != "one"].mean() > 0.6
    with pytest.raises(CefiError, match="cannot be absent"):
        federation.predict(QUERIES, "b", absent="b")


def test_cefi_plus_without_labelled_data_names_the_default():
    members = devices()
    members[1].data = None
    with pytest.raises(CefiError, match=r"device 'b' has none.*'cefi_auto'"):
        fitted("cefi_plus", members)


def test_fitting_changes_neither_a_users_model_nor_the_random_state():
    members = devices(tune_head=True)
    before, state = copy.deepcopy(members[1].head.state_dict()), torch.get_rng_state()
    fitted("cefi_plus", members).predict(QUERIES, "b")
    torch.testing.assert_close(members[1].head.state_dict(), before, rtol=0, atol=0)
    assert members[1].head.training and torch.equal(torch.get_rng_state(), state)
    assert not torch.equal(members[1].layers.states["head"]["0.weight"], before["0.weight"].cpu())


@pytest.mark.parametrize("method", ["cefi", "cefi_strict", "cefi_plus"])
def test_saved_layers_give_the_same_answers(method, tmp_path):
    federation, fresh = fitted(method, devices(tune_head=True)), devices()
    for old, new in zip(federation.devices, fresh, strict=True):
        old.save(tmp_path / old.name)
        new.load(tmp_path / old.name)
    found = (group.predict(QUERIES, "b").scores for group in (federation, Federation(fresh)))
    np.testing.assert_array_equal(*found)


def test_layers_of_another_fit_or_device_are_refused(tmp_path):
    first, second, fresh = fitted(), fitted(seed=1), devices()[0]
    second.devices[0].save(tmp_path / "a")
    with pytest.raises(CefiError, match="different fit"):
        first.devices[0].load(tmp_path / "a")
    with pytest.raises(CefiError, match="layers of device 'a'"):
        second.devices[2].load(tmp_path / "a")
    fresh.load(tmp_path / "a")
    with pytest.raises(CefiError, match="different fit"):
        Federation([fresh, *first.devices[1:]]).predict(QUERIES)


def test_a_damaged_or_newer_file_is_refused(tmp_path, monkeypatch):
    device, path = fitted().devices[0], tmp_path / "layers"
    device.save(path)
    whole = path.read_bytes()
    for content in (whole[:-10], whole[:-4] + b"junk", b""):
        path.write_bytes(content)
        with pytest.raises(CefiError, match=f"cannot read cooperative layers from {path}"):
            device.load(path)
    path.write_bytes(whole)
    monkeypatch.setattr(tensor_files, "FORMAT", 0)
    with pytest.raises(CefiError, match="upgrade cefi"):
        device.load(path)


@pytest.mark.parametrize(
    ("head", "tail", "options", "cause"),
    [
        (np.asarray, lambda x: x[:, :3], {}, "3 scores for 2 classes"),
        (np.asarray, lambda x: x[:, :2] * 0 + 0.5, {}, "Declare outputs='probabilities'"),
        (np.asarray, lambda x: x[:, :2] - 1, {"outputs": "probabilities"}, "outside 0 to 1"),
        (lambda x: x * np.nan, lambda x: x[:, :2], {}, "NaN or infinite features"),
        (lambda x: x[:1], np.asarray, {}, r"shape \[1, 64\] for 256 samples"),
        (np.asarray, np.asarray, {"data": (X[:1], ["six"])}, "unknown class 'six'"),
        (np.asarray, np.asarray, {"class_counts": [1]}, "a count of 0 or more for each"),
        (np.asarray, np.asarray, {"tune_head": True}, "needs a torch module"),
    ],
)
def test_a_model_that_does_not_fit_is_named(head, tail, options, cause):
    with pytest.raises(CefiError, match=f"(?s)'odd'.*{cause}"):
        fitted(members=[Device(head, tail, ["one", "two"], name="odd", **options), *devices()])
