"""Degenerate splits and faults within a job."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from support.runs import accuracy, run_here, suite

from cefi import CefiError
from cefi.core.storage import read_array, write_arrays

PLUGIN = """
import numpy as np

def starving(request, samples):
    owner = request.labels % 2
    owner[:samples] = 2
    return owner

def three(request): return starving(request, 3)
def none(request): return starving(request, 0)
"""


@pytest.fixture
def plugin(workdir, monkeypatch):
    Path("odd_splits.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(workdir)


def test_devices_with_one_class_each_cooperate(workdir):
    metrics = run_here(
        suite(
            partition="disjoint", devices=10, methods=["solo", "cefi", "cefi_strict", "cefi_plus"]
        )
    )
    assert accuracy(metrics, "solo") < 0.11 and accuracy(metrics, "cefi_plus") > 0.7


def test_a_device_with_three_samples_and_a_shared_set_of_two_work(plugin):
    settings = {"split": {"shared_limit": [2, 129]}, "data": {"train_limit": 700}}
    metrics = run_here(suite(settings, partition="odd_splits:three", encoders="cnn"))
    assert metrics["n_private"].min() == 3 and {2, 129} <= set(metrics["n_shared"])
    assert metrics["accuracy"].notna().all()


def test_a_device_without_samples_is_refused_before_training(plugin):
    with pytest.raises(CefiError, match="device 2 would hold 0 samples"):
        run_here(suite(partition="odd_splits:none", methods="solo"))
    assert not Path("results/cache/local").exists()


def test_devices_that_share_an_encoder_are_marked(workdir):
    metrics = run_here(suite(encoders="random_a", methods="solo"))
    assert "devices share an encoder" in metrics["marks"].iloc[0]


def test_a_full_disk_is_named_and_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_arrays(tmp_path / "a.npz", {"x": np.ones(2)})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CefiError, match=r"a\.npz: No space left on device\. Free some space"):
        write_arrays(tmp_path / "a.npz", {"x": np.zeros(9)})
    assert os.listdir(tmp_path) == ["a.npz"]  # noqa: PTH208
    assert read_array(tmp_path / "a.npz", "x").tolist() == [1, 1]
