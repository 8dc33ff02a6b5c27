"""Filling a card, telling a cluster from this machine, and packing jobs into batches."""

import os
import re
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cards import install_cards
from support.runs import ROOT, command, jobs_of, snakemake, suite, write_suite

from cefi.bench.plan.placement import ON_CLUSTER
from cefi.bench.plan.plan import load_plan
from cefi.bench.workflow.batches import pack
from cefi.bench.workflow.resources import JobResources
from cefi.bench.workflow.scheduling import Scheduling


@pytest.mark.parametrize(
    ("flags", "is_cluster"),
    [
        (["--cores", "2", "--jobs", "1"], False),
        (["--jobs", "4"], False),
        (["--executor", "slurm", "--cores", "4", "--jobs", "4"], True),
        (["--profile", str(ROOT / "workflow/profiles/slurm")], True),
    ],
)
def test_only_a_cluster_is_taken_for_one(flags, is_cluster, workdir, monkeypatch):
    """Only there are the jobs planned for a card that this machine lacks."""
    install_cards(Path.cwd(), monkeypatch, [])
    config = suite(
        {"local": {"precision": "bf16"}}, {"device": "auto"}, encoders="resnet8", methods="solo"
    )
    (here,) = jobs_of(config, "local")
    start = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    planned = command([*start, "--configfile", write_suite(config), "--dry-run", *flags])
    assert "local_models" in planned and (here.name not in planned) == is_cluster


@pytest.mark.parametrize(("on_cluster", "file"), [("", "train.yaml"), ("1", "train-cuda.yaml")])
def test_a_cluster_gets_cuda_builds(on_cluster, file, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": "", ON_CLUSTER: on_cluster})
    scheduling = Scheduling(None, JobResources(load_plan(suite(top={"device": "auto"})), True))
    assert Path(scheduling.train_environment(None)).name == file


def test_snakemake_starts_no_more_jobs_than_the_card_has_room_for(workdir, monkeypatch):
    install_cards(Path.cwd(), monkeypatch, ["8192, Default, 580.65.06"])
    config = suite(top={"device": "auto"}, partition=["mild", "disjoint"], methods=["solo"])
    log = snakemake("--configfile", write_suite(config), "--until", "local_models")
    assert re.findall(r"(?m)^(Job|Finished) .*: local", log) == ["Job", "Finished"] * 2


def test_snakemake_stops_planning_while_its_jobs_run(workdir):
    """Under its rate limit it would plan again each second."""
    Path("mine.py").write_text(
        "import time\ndef slow(request): time.sleep(4); return request.labels % 3"
    )
    config = write_suite(suite(methods="solo", partition="mine:slow", seed=[0, 1, 2]))
    log = snakemake("--configfile", config, "--until", "partition", "--verbose")
    assert 3 <= log.count("Resources before job selection") <= 8  # once for each job, at most


def test_the_papers_batches_are_few_and_none_waits_for_itself():
    plan = load_plan({"suite_file": ROOT / "config/paper.yaml"})
    job_resources = JobResources(plan, use_conda=False)
    batches = pack(plan, lambda job: job_resources.minutes(job, batched=True))
    alone = [job for job in plan.jobs.values() if job.stage in ("dataset", "encode")]
    assert len(set(batches.values())) + len(alone) <= 150

    waits_for, minutes = defaultdict(set), Counter()
    for name, job in plan.jobs.items():
        own = batches.get(name, name)
        waits_for[own] |= {batches.get(parent.name, parent.name) for parent in job.parents} - {own}
        minutes[own] += job_resources.minutes(job, batched=True)
    TopologicalSorter(waits_for).prepare()  # raises on a cycle
    assert max(minutes.values()) <= 24 * 60


@pytest.mark.parametrize("batched", [False, True])
def test_a_retry_asks_for_more_time_but_no_submission_passes_the_cap(batched, monkeypatch):
    monkeypatch.setenv(ON_CLUSTER, "1")
    plan = load_plan({"suite_file": ROOT / "config/paper.yaml", "max_minutes": 600})
    workflow = SimpleNamespace(
        group_settings=SimpleNamespace(group_components={"batch": 9} if batched else {}),
        parent_groupids={},
        global_resources={"gpu_slot": 1},
        register_resource=lambda *_: None,
    )
    scheduling = Scheduling(workflow, JobResources(plan, use_conda=False))
    asked = {attempt: Counter() for attempt in (1, 2, 3)}
    for attempt, minutes in asked.items():
        for job in (SimpleNamespace(job=name) for name in plan.jobs):
            minutes[scheduling.batch(job) or job.job] += scheduling.on_cpu["runtime"](job, attempt)
        assert min(minutes.values()) > 0 and max(minutes.values()) <= 600
    assert asked[1].total() < asked[2].total() < asked[3].total()
    assert (len(asked[1]) < len(plan.jobs)) == batched
