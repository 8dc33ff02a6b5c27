"""What the cache takes for current, decided from contents alone."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.runs import ROOT, jobs_of, run_here, run_jobs, suite, task_of

from cefi.bench.plan import inputs
from cefi.bench.plan.freshness import Freshness
from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import load
from cefi.bench.stages import split
from cefi.bench.stages.task import Task, read_record
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.runner import run_collection
from cefi.core.storage import read_array


@pytest.fixture(autouse=True)
def data(workdir, monkeypatch):
    monkeypatch.setattr(inputs, "CLOCK_TICK_SECONDS", -1)  # so that every hash is remembered
    np.savez("data.npz", x=np.arange(240.0).reshape(80, 3), y=np.arange(80) % 2)


def own(path="data.npz", **experiment):
    usual = {"dataset": "own", "partition": "dirichlet_9", "devices": 2, "methods": "solo"}
    return suite(top={"datasets": {"own": {"path": path}}}, **usual | experiment)


def run(config, *stages):
    plan = load_plan(config)
    run_jobs(plan, [job for job in plan.jobs.values() if job.stage in stages])
    return plan


def outdated(config, edits_are_harmless=False):
    commands = Commands(load_plan(config))
    commands.edits_are_harmless = edits_are_harmless
    outputs = commands.outdated(Freshness(commands.accepted_code()))
    return {Path(path).parts[2] for path in outputs}


def rewrite_unseen(path, write):
    before = Path(path).stat()
    time.sleep(0.02)  # a tick of the kernel's clock
    write()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path(path).stat().st_size == before.st_size


def change_data():
    x = np.arange(240.0).reshape(80, 3) + 1000
    rewrite_unseen("data.npz", lambda: np.savez("data.npz", x=x, y=np.arange(80) % 2))


def test_new_contents_of_the_same_size_and_date_count_and_a_new_date_does_not():
    run(own(), "fetch", "dataset")
    Path("data.npz").touch()
    assert outdated(own()) == set()
    change_data()
    assert outdated(own()) == outdated(own(), edits_are_harmless=True) == {"fetch", "dataset"}


def test_a_suite_sees_that_another_has_rebuilt_their_data_set():
    for seed in (0, 1):
        run(own(seed=seed), "fetch", "dataset", "split")
    change_data()
    run(own(seed=0), "fetch", "dataset", "split")
    assert outdated(own(seed=0)) == set() and outdated(own(seed=1)) == {"split"}


def test_a_move_between_class_folders_counts_at_any_depth():
    for name in ("cat/batch/1.png", "dog/batch/2.png", "dog/batch/3.png"):
        Path("images", name).parent.mkdir(parents=True, exist_ok=True)
        Path("images", name).write_text(name)
    run(own("images"), "fetch")
    assert outdated(own("images")) == set()
    Path("images/dog/batch/2.png").rename("images/cat/batch/2.png")
    assert outdated(own("images")) == {"fetch"}


def test_an_encoders_folder_counts_until_it_is_gone():
    weights = Path("encoder/model.safetensors")
    weights.parent.mkdir()
    weights.write_text("first")
    config = suite(top={"encoders": {"e": {"library": "timm", "path": "encoder"}}}, encoders="e")
    run(config, "weights")
    assert outdated(config) == set()
    rewrite_unseen(weights, lambda: weights.write_text("other"))
    assert outdated(config) == {"weights"}
    weights.unlink()
    assert outdated(config) == {"weights"}
    weights.parent.rmdir()
    assert outdated(config) == set()


def test_a_file_is_hashed_once_but_not_while_its_clock_may_hide_a_write(monkeypatch):
    hashed, hash_of = [], inputs._hash
    monkeypatch.setattr(inputs, "_hash", lambda path: hashed.append(path) or hash_of(path))
    for tick, expected in ((60, 2), (-1, 3)):
        monkeypatch.setattr(inputs, "CLOCK_TICK_SECONDS", tick)
        assert len({inputs.source_fingerprint({"path": "data.npz"}) for _ in range(2)}) == 1
        assert len(hashed) == expected


LOADER = """
import numpy as np
from cefi import Dataset

def load():
    return Dataset("vector", np.full((40, 2), {}.0), np.arange(40) % 2, ["a", "b"])
"""


def test_a_plugins_edit_of_the_same_size_and_date_is_noticed_and_run(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    config, plugin = own(dataset="my_data:load"), Path("my_data.py")

    def loaded():
        plan = run(config, "fetch")
        job = next(job for job in plan.jobs.values() if job.stage == "dataset")
        launch = [sys.executable, "-P", ROOT / "cefi/bench/workflow/launch.py", "no folder", "0"]
        launch.append("--plugins=.")
        subprocess.run([*launch, "job", json.dumps(task_of(plan, job)), "--log=log"], check=True)
        return read_array(Path(job.folder, "arrays.npz"), "inputs").max()

    plugin.write_text(LOADER.format(1))
    assert loaded() == 1
    rewrite_unseen(plugin, lambda: plugin.write_text(LOADER.format(2)))
    assert outdated(config) == {"dataset"} and outdated(config, edits_are_harmless=True) == set()
    assert loaded() == 2


def test_a_checkpoint_outlives_a_new_date_but_not_new_data():
    def scratch():
        plan = run(own(), "fetch", "dataset")
        return Task(
            task_of(plan, next(j for j in plan.jobs.values() if j.stage == "split"))
        ).scratch

    first = scratch()
    for record in Path("results").rglob("record.json"):
        record.touch()
    assert scratch() == first
    change_data()
    assert scratch() != first


def test_results_are_collected_again_when_their_jobs_or_their_files_are_others():
    run_here(own())
    assert outdated(own()) == set()
    assert outdated(own(title="Another")) == {"metrics.csv"}
    with Path("results/test/rounds.csv").open("a") as file:
        file.write("\n")
    assert outdated(own()) == {"metrics.csv"}
    run_here(own())
    shutil.rmtree("results/cache/score")
    run_here(own() | {"suite": "other"})
    assert outdated(own()) == {"metrics.csv"}


OWN_METHOD = """
import cefi.methods.solo.method

class Mine(cefi.methods.solo.method.Solo):
    version = {}
"""


def test_a_methods_old_answers_are_not_scored_once_its_code_has_changed(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("my_method.py").write_text(OWN_METHOD.format(1))
    config = own(methods=["solo", "my_method:Mine"])
    assert set(run_here(config)["method"]) == {"solo", "my_method:Mine"}
    Path("my_method.py").write_text(OWN_METHOD.format("1 / 0"))
    run_collection(json.loads(Commands(load_plan(config)).collection()), Path("results/test"))
    results = load([Path("results/test")])
    assert set(results.metrics["method"]) == {"solo"}
    assert [gap["method"] for gap in results.missing] == ["my_method:Mine"]


def test_a_teacher_named_by_its_path_keeps_its_settings():
    for teacher in ("cefi.methods.common.pooling.ratios:RATIO", "mine:TEACHER"):
        Path("mine.py").touch()
        top = {"methods": {"taught": {"teacher": teacher}}}
        (job,) = jobs_of(suite({"ratio": {"folds": 7}}, top, methods="taught"), "cooperate")
        assert job.settings["ratio"]["folds"] == 7


def test_a_jobs_seconds_leave_out_its_wait_for_a_card(monkeypatch):
    clock = SimpleNamespace(now=0, waited=500)

    def waiting(task):
        clock.now, clock.waited = clock.now + 100, clock.waited + 93
        return {}

    run(own(), "fetch", "dataset")
    hardware = SimpleNamespace(seconds_waited=lambda: clock.waited)
    monkeypatch.setitem(sys.modules, "cefi.core.hardware", hardware)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(split, "run", waiting)
    run(own(), "split")
    assert read_record(next(Path("results/cache/split").iterdir()))["seconds"] == 7
