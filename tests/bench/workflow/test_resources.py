import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cards import install_cards
from support.runs import ROOT, suite

from cefi.bench.plan.plan import load_plan
from cefi.bench.workflow.resources import JobResources

PAPER = {"suite_file": ROOT / "config" / "paper.yaml"}


def test_a_job_asks_for_what_fits_it_and_for_more_on_a_retry():
    plan = load_plan(PAPER)
    job_resources = JobResources(plan, use_conda=False)
    asked = {}
    for job in plan.jobs.values():
        which = SimpleNamespace(job=job.name)
        asked[job.stage, job.label] = (
            job_resources.mem_mb(which, 1),
            job_resources.minutes(job, batched=False),
        )
        assert job_resources.mem_mb(which, 1) <= 8000
        assert job_resources.mem_mb(which, 2) > job_resources.mem_mb(which, 1)
    small, large = (asked["local", f"{name}-scratch-mild-k3-s0"] for name in ("uci_har", "cifar10"))
    assert small[0] < large[0] and small[1] < large[1]
    few, many = (
        f"{cell}-s0-ratio-pooled"
        for cell in ("scratch-mild-k3", "small_clients-dirichlet_0.1-k100")
    )
    assert asked["cooperate", f"cifar10-{few}"][0] + 2000 < asked["cooperate", f"cifar10-{many}"][0]


@pytest.mark.parametrize(
    ("device", "on_cluster", "file", "gpus"),
    [
        ("auto", False, "train.yaml", 1),
        ("auto", True, "train-cuda.yaml", 1),
        ("cuda", False, "train-cuda.yaml", 1),
        ("cpu", True, "train.yaml", 0),
    ],
)
def test_a_login_node_gets_cuda_builds(device, on_cluster, file, gpus, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": ""})
    job_resources = JobResources(load_plan({"device": device}), use_conda=True)
    assert (
        Path(job_resources.train_environment(on_cluster)).name == file
        and job_resources.gpus == gpus
    )
    assert ("CONDA_OVERRIDE_CUDA" in os.environ) == ("cuda" in file)


@pytest.mark.parametrize(
    ("cards", "visible", "cores", "keys", "jobs", "slots"),
    [
        ([], None, 16, {}, 1, 0),
        (["143771, Default"], None, 16, {}, 16, 16),
        (["143771, Default"], None, 16, {"threads": 4}, 4, 4),
        (["143771, Default"], None, 2, {"threads": 4}, 1, 1),
        (["143771, Default"], None, 16, {"jobs_per_gpu": 3}, 3, 3),
        (["143771, Default"], None, 16, {"device": "cpu"}, 1, 0),
        (["81559, Default"] * 4, None, 16, {}, 4, 16),
        (["81559, Default"] * 4, "2", 16, {}, 13, 13),
        (["81559, Default"] * 4, "", 16, {}, 1, 0),
        (["81559, Default"] * 4, "-1", 16, {}, 1, 0),
        (["81559, Default"], "MIG-1a2b", 16, {}, 1, 1),
        (["81559, Default", "24564, Default"], None, 16, {}, 4, 8),
        (["4096, Default"], None, 16, {}, 1, 1),
        (["81559, Exclusive_Process"], None, 16, {}, 1, 1),
        (["[N/A], Default"], None, 16, {}, 1, 1),
    ],
)
def test_jobs_on_a_card_follow_its_memory_and_the_cores(
    cards, visible, cores, keys, jobs, slots, tmp_path, monkeypatch
):
    install_cards(tmp_path, monkeypatch, [f"{card}, 580.65.06" for card in cards])
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    job_resources = JobResources(load_plan(suite(top={"device": "auto", **keys})), False, cores)
    assert (
        f"--jobs-per-gpu {jobs} " in job_resources.shell_prefix()
        and job_resources.gpu_slots == slots
    )


@pytest.mark.parametrize(("keys", "value"), [({}, None), ({"cuda_graphs": False}, "0")])
def test_turning_graphs_off_reaches_the_job(keys, value, monkeypatch):
    monkeypatch.delenv("CEFI_CUDA_GRAPHS", raising=False)
    job_resources = JobResources(load_plan(suite(top=keys)), use_conda=True)
    script = "python() { env; }; " + job_resources.shell_prefix().format() + "launch"
    lines = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    assert dict(line.partition("=")[::2] for line in lines).get("CEFI_CUDA_GRAPHS") == value
