"""cefi_deep, and the augmentation that every trained head can have."""

import copy

import pytest
import torch
from support.members import OWN, SHARED, X, Y, accuracy, linear, network
from support.runs import jobs_of, run_here, suite
from torch import nn
from torch.nn.functional import pad

from cefi import CefiError, Device, Federation
from cefi.core.settings import AugmentSettings
from cefi.models.augmentation import augmented

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
DISJOINT = [OWN[Y[OWN] // 2 == k] for k in range(3)]
BRIEF = {
    "ratio": {"width": 32, "steps": 30, "lr": 0.01},
    "pooled": {"width": 32, "steps": 40, "lr": 0.01, "head_steps": 10},
    "deep": {"width": 32, "min_steps": 60, "lr": 0.01, "rounds": 2},
}


def test_whole_networks_learn_beside_a_device_that_has_none_and_the_originals_stay():
    devices = [
        Device.from_torch(network(rows, nn.ReLU()), data=(X[rows], Y[rows]), tune_head=True)
        for rows in DISJOINT[:2]
    ]
    before = copy.deepcopy(devices[0].head.state_dict())
    federation = Federation([*devices, *linear(DISJOINT[2:])], "cefi_deep", settings=BRIEF)
    federation.fit(X[SHARED])
    assert min(accuracy(federation, origin=origin) for origin in range(3)) > 0.9
    assert set(federation.training_bytes) == {
        *("scores", "class_counts", "class_names", "sizes", "digests")
    }
    for name, value in devices[0].head.state_dict().items():
        assert torch.equal(value, before[name])
        assert not torch.equal(value, devices[0].layers.states["head"][name])


def test_an_augmented_image_is_one_of_its_shifts_and_flips_and_all_occur():
    torch.manual_seed(0)
    image = torch.arange(2 * 4 * 5, dtype=torch.uint8).reshape(1, 2, 4, 5)
    padded = pad(image, (1, 1, 1, 1), "reflect")[0]
    shifts = [padded[:, y : y + 4, x : x + 5] for y in range(3) for x in range(3)]
    wanted = torch.stack([*shifts, *(shifted.flip(2) for shifted in shifts)]).unique(dim=0)
    found = augmented(image.expand(400, -1, -1, -1), AugmentSettings(shift=1, flip=True))
    assert torch.equal(found.unique(dim=0), wanted)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2, 64), "needs images"), ((2, 8, 8, 3), "needs images"), ((2, 1, 2, 9), "2 x 9")],
)
def test_what_cannot_be_augmented_is_refused(shape, message):
    with pytest.raises(CefiError, match=message):
        augmented(torch.zeros(shape), AugmentSettings(shift=2))


def test_augmentation_reaches_every_method_that_trains_a_head_and_is_marked(workdir):
    fed_et = {"rounds": 1, "client_steps": 10, "server_steps": 10, "server": "mlp", "lr": 0.01}
    fed_et |= {"optimiser": "adam", "server_lr": None}
    methods = ["solo", "centralised", "cefi_plus", "cefi_deep", "fed_et"]
    settings = {**BRIEF, "local": {"epochs": 2}, "fed_et": fed_et, "augment": {"shift": [0, 2]}}
    plain, shifted = (
        rows.groupby("method")[["accuracy", "marks"]].first()
        for _, rows in run_here(suite(settings, methods=methods)).groupby("sweep")
    )
    assert (plain["accuracy"] != shifted["accuracy"]).all()
    assert shifted["marks"].str.contains("augment.shift=2").all()


def test_augmentation_changes_no_job_with_frozen_encoders():
    plain, flipped = (suite({"augment": {"flip": on}}, encoders="random") for on in (False, True))
    assert jobs_of(plain, "score")[0].name == jobs_of(flipped, "score")[0].name
