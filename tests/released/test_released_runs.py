"""A results folder and a cache that commit 4648569 wrote still open."""

import shutil
from pathlib import Path

import pytest
from released import pinned
from support.runs import run_here

from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import load, read_table
from cefi.cli import main


@pytest.fixture(autouse=True)
def released_run(workdir):
    shutil.unpack_archive(pinned.HERE / "run.tar.gz", workdir)


def test_its_results_merge_with_a_new_seed_and_are_reported():
    old = read_table(Path("results/tiny"), "metrics")
    experiments = {"tiny": {**pinned.TINY["experiments"]["tiny"], "seed": 1}}
    new = run_here(pinned.TINY | {"suite": "new", "experiments": experiments})
    assert main(["merge", "results/tiny", "results/new", "--out", "results/tiny"]) == 0
    merged = load([Path("results/tiny")]).metrics
    assert list(merged["accuracy"]) == [*old["accuracy"], *new["accuracy"]]
    assert len(list(Path("results/tiny/predictions").iterdir())) == 2
    assert main(["report", "results/tiny", "--out", "report"]) == 0
    assert "cefi_strict" in Path("report/headline.txt").read_text()


def test_its_cache_is_neither_read_as_current_nor_deleted():
    planned = {Path(job.folder) for job in load_plan(pinned.TINY).jobs.values()}
    entries = set(Path("results/cache").glob("*/*"))
    assert entries & planned and entries - planned
    unused = {path: path.read_bytes() for entry in entries - planned for path in entry.iterdir()}

    found = run_here(pinned.TINY)
    assert {path: path.read_bytes() for path in unused} == unused
    shutil.rmtree("results")
    assert found.equals(run_here(pinned.TINY))
