"""The precision of frozen encoding, and when its features are computed again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.cards import install_cards
from support.runs import jobs_of, run_jobs, suite

from cefi import CefiError
from cefi.bench.plan import placement
from cefi.bench.plan.plan import load_plan
from cefi.bench.stages import encode, encodings
from cefi.bench.stages.chunks import chunk_file, read_rows
from cefi.bench.stages.task import read_record
from cefi.core.storage import write_arrays

PLUGIN = """
from pathlib import Path
import torch

def build(spec, folder):
    weights = torch.rand(64, 4) * float(Path("gain.txt").read_text())
    offset = 4000 if spec.model == "cancelling" else 0
    return lambda images: (images.flatten(1) + float(offset)) @ weights - offset * weights.sum(0)

def loud_later(spec, folder):
    calls = []
    def encoder(images):
        calls.append(images)
        return images.flatten(1).float() @ torch.full((64, 2), 1e3 if len(calls) > 20 else 1e-2)
    return encoder
"""
ALL = np.arange(1797)


@pytest.fixture
def written(workdir, monkeypatch):
    """The numbers of the chunks that are computed."""
    Path("my_encoders.py").write_text(PLUGIN)
    Path("gain.txt").write_text("1")
    monkeypatch.syspath_prepend(workdir)
    chunks = []

    def noting(path, arrays):
        if path.stem.startswith("chunk"):
            chunks.append(int(path.stem[-1]))
        write_arrays(path, arrays)

    monkeypatch.setattr(encodings, "write_arrays", noting)
    return chunks


def encoded(asked="auto", settings=None, **keys):
    """The folder of an encoding of the digits."""
    own = {"mine": {"library": "my_encoders:build", **keys}}
    plan = load_plan(
        suite(settings, {"encoders": own, "encoder_precision": asked}, encoders="mine")
    )
    job = next(job for job in plan.jobs.values() if job.stage == "encode")
    run_jobs(plan, job.lineage(set()))
    return Path(job.folder)


def test_features_of_two_precisions_are_near_but_kept_apart(written):
    folders = encoded("float32"), encoded("half")
    exact, half = (torch.from_numpy(read_rows(folder, ALL)) for folder in folders)
    assert not exact.equal(half) and torch.cosine_similarity(exact, half).min() > 0.999
    made = [read_record(folder)["provenance"]["encoding"]["dtype"] for folder in folders]
    assert made == ["float32", "bfloat16"] and written == [0, 1, 2, 3] * 2


def test_an_encoder_that_half_precision_would_change_runs_in_float32(written):
    exact, asked = (encoded(precision, model="cancelling") for precision in ("float32", "half"))
    assert np.array_equal(read_rows(exact, ALL), read_rows(asked, ALL))
    how = read_record(asked)["encoding"]
    assert how["dtype"] == "float32" and how["cosine_in_half"] < 0.999


def test_a_later_overflow_names_its_remedy(written, monkeypatch):
    monkeypatch.setattr(encode, "half_type", lambda processor: torch.float16)
    with pytest.raises(CefiError, match=r"overflows in half.*`precision: float32`"):
        encoded("half", library="my_encoders:loud_later")
    folder = encoded("half", library="my_encoders:loud_later", precision="float32")
    assert read_rows(folder, ALL).max() > 65_504


def test_the_same_samples_are_not_encoded_again_unless_a_chunk_is_damaged(written):
    first = read_rows(folder := encoded(), ALL)
    chunk_file(folder, 2).write_bytes(b"damaged")
    shutil.rmtree("results/cache/dataset")
    assert np.array_equal(read_rows(encoded(), ALL), first)
    assert written == [0, 1, 2, 3, 2]
    encoded(settings={"data": {"test_limit": 300}})
    assert written[5:] == [0, 1, 2, 3]


def test_kept_features_are_not_used_once_the_encoder_gives_others(written):
    first = read_rows(folder := encoded(), ALL)
    Path("gain.txt").write_text("2")
    shutil.rmtree(folder)
    assert np.array_equal(read_rows(encoded(), ALL), 2 * first)


def test_an_edit_to_the_encoder_is_not_hidden_by_kept_features(written):
    encoded()
    Path("my_encoders.py").write_text(f"{PLUGIN}\nEDITED = 1\n")
    encoded()
    assert written == [0, 1, 2, 3] * 2


def test_a_killed_encoding_resumes_from_its_last_chunk(written, monkeypatch):
    def dying(*arguments):
        if written == [0, 1]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(encodings.Encoding, "link", dying)
        encoded()
    assert len(read_rows(encoded(), ALL)) == len(ALL) and written == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("encoder", "hardware", "expected"),
    [
        ("vit_clip", "plain CPU", "float32"),
        ("vit_clip", "bf16 CPU", "half"),
        ("vit_clip", "card", "half"),
        ("vit_clip", "cluster of CPUs", "float32"),
        ("resnet50", "bf16 CPU", "float32"),
        ("random_a", "bf16 CPU", "float32"),
        ("random_a", "card", "half"),
    ],
)
def test_the_key_has_the_precision(encoder, hardware, expected, workdir, monkeypatch):
    install_cards(Path.cwd(), monkeypatch, ["8192, Default, 580"] * (hardware == "card"))
    monkeypatch.setattr(placement, "cpu_has_bf16", lambda: hardware != "plain CPU")
    monkeypatch.setenv(placement.ON_CLUSTER, "1" * hardware.startswith("cluster"))
    config = suite(top={"device": "auto", "request_gpus": 0}, encoders=encoder)
    assert {job.settings["precision"] for job in jobs_of(config, "encode")} == {expected}
