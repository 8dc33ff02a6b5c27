"""Files of commit 4648569 still open, and its methods still give their answers."""

import json

import numpy as np
import pytest
from released import pinned, signs
from support.runs import run_here
from support.settings import read_by

from cefi import Federation
from cefi.bench.plan.suite_file import merged

GOLDEN = json.loads((pinned.HERE / "golden.json").read_text())
UNTUNED = {"ds_fl": {"rounds": 1, "temperature": 1}}  # as CHANGELOG.md says
pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


@pytest.fixture(autouse=True)
def _same_signs(monkeypatch):
    monkeypatch.setattr("torch.linalg.eigh", signs.signed_eigh)


def agreement(ours, theirs):
    """Another processor rounds differently, which may move a close call."""
    return np.mean([a == b for a, b in zip(ours, theirs, strict=True)])


def test_every_method_of_the_benchmark_gives_its_released_answers(workdir):
    run_here(merged(pinned.SUITE, {"settings": UNTUNED}))
    found, golden = pinned.predictions("results/pinned"), GOLDEN["benchmark"]
    assert found.keys() == golden.keys()
    shares = {name: agreement(found[name], golden[name]) for name in golden}
    # CHANGELOG.md says why this one has changed: it now tunes the head.
    assert [name for name, share in shares.items() if share < 0.98] == ["scratch/ds_fl/count_vote"]


@pytest.mark.parametrize("method", pinned.COOPERATIVE)
def test_the_library_gives_its_released_answers(method):
    federation = pinned.fitted(method, read_by(method, pinned.SETTINGS | UNTUNED))
    assert agreement(pinned.answers(federation), GOLDEN["library"][method]) >= 0.98


@pytest.mark.parametrize("method", ["cefi", "cefi_strict", "cefi_plus"])
def test_layers_of_format_1_give_the_answers_that_they_gave(method, tmp_path):
    devices, again = pinned.devices(), pinned.devices()
    for device, other in zip(devices, again, strict=True):
        device.load(pinned.HERE / "layers" / f"{method}-{device.name}.safetensors")
        device.save(tmp_path / device.name)
        other.load(tmp_path / device.name)
    for loaded in (devices, again):
        assert pinned.answers(Federation(loaded)) == GOLDEN["library"][method]
