"""`cefi inspect`, and what `cefi run --data` decides before it starts."""

import json
import os
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from support.runs import command, run_jobs

from cefi.bench.plan.plan import load_plan
from cefi.bench.report.render.class_names import legible
from cefi.bench.results.contents import contents_of
from cefi.cli import main


def write(path, classes=("no", "yes")):
    Path(path).parent.mkdir(exist_ok=True)
    values = np.random.default_rng(0).normal(size=120)
    table = {"id": range(120), "a": values, "label": np.resize(classes, 120)}
    pd.DataFrame(table).to_csv(path, index=False)
    return path


@pytest.fixture
def inspect(workdir, capsys):
    def summary(*flags):
        capsys.readouterr()
        assert main(["inspect", "--json", "--data", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return summary


@pytest.fixture
def suite_of(workdir, monkeypatch):
    """The suite that `cefi run` would hand to Snakemake."""
    words = []
    monkeypatch.setattr(os, "execv", lambda _, command: words.extend(command))

    def suite(*flags):
        assert not main(["run", "--data", *flags])
        return yaml.safe_load(Path(words[-3]).read_text())

    return suite


def test_inspect_needs_neither_torch_nor_a_unicode_console(workdir, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    write("t.csv", ["猫", "dog"])
    words = [sys.executable, "-X", "importtime", "-m", "cefi", "inspect", "--data", "t.csv"]
    printed = command(words)
    assert "120 vector samples" in printed and " torch" not in printed


@pytest.mark.parametrize("flags", [[], ["--partition", "moderate"]])
def test_the_summary_is_what_the_run_then_does(flags, inspect, suite_of, capsys):
    summary = inspect(write("t.csv"), *flags)
    assert (summary["samples"], summary["test_samples"], summary["shape"]) == (120, 24, [1])
    assert summary["classes"] == {"no": 60, "yes": 60}
    assert summary["columns"] == {"id": "left out", "a": "number", "label": "label"}

    plan = load_plan(suite_of("t.csv", *flags))
    assert all(note in capsys.readouterr().out for note in summary["notes"][-1:])
    (partition,) = (job for job in plan.jobs.values() if job.stage == "partition")
    run_jobs(plan, partition.lineage(set()))
    record = json.loads(Path(partition.record).read_text())
    (held,) = summary["devices"].values()
    assert record["class_counts"] == [list(counts.values()) for counts in held]
    # By default every device holds both classes. Moderate leaves each one, and says so.
    assert np.all(record["class_counts"]) == (not flags)
    assert bool(record["marks"]) == ("degenerate" in summary["notes"][-1]) == bool(flags)


def test_more_classes_keep_the_moderate_partition(inspect):
    assert list(inspect(write("t.csv", [1, 2, 3]), "--label", "-1")["devices"]) == ["moderate"]


def test_data_too_small_to_run_are_still_shown(inspect, capsys):
    Path("t.csv").write_text("a,label\n1.5,x\n2.5,z\n")
    assert "shared" in inspect("t.csv")["obstacle"]
    assert main(["run", "--data", "t.csv"]) == 1


def test_a_frozen_encoder_gets_its_own_resolution(inspect, suite_of):
    for index in range(40):
        Path("photos", "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (300, 250), (index, 0, 0)).save(f"photos/{'ab'[index % 2]}/{index}.png")
    frozen = ["--encoders", "resnet50"]
    sides = [inspect("photos", *flags)["shape"][1] for flags in ([], frozen, ["--image-size", "9"])]
    assert sides == [64, 224, 9]
    jobs = []
    for flags, side in (([], 64), (frozen, 224)):
        plan = load_plan(suite_of("photos", *flags))
        jobs += [job for job in plan.jobs.values() if job.stage == "dataset"]
        run_jobs(plan, jobs[-1].lineage(set()))
        assert json.loads(Path(jobs[-1].record).read_text())["shape"] == [3, side, side]
    # Merging must not take the two sizes for two versions of the data.
    assert len(contents_of(jobs)["datasets"]["photos"]) == 2


def test_a_run_among_its_data_does_not_learn_from_its_report(inspect, suite_of, capsys):
    def fill(*folders):
        for folder, index in product(folders, range(20)):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), index).save(f"{folder}/{index}.png")

    fill("a", "b", "reports")
    assert main(["run", "--data", "."]) == 1
    assert "reports is a part of the data" in capsys.readouterr().err
    Path("reports").rename("c")
    plan = load_plan(suite_of("."))
    run_jobs(plan, [job for job in plan.jobs.values() if job.stage == "fetch"])
    fill("reports/own/figures", "old/figures")
    Path("old/index.html").touch()
    Path("old/headline.txt").touch()
    assert list(inspect(".")["classes"]) == ["a", "b", "c"] and suite_of(".")


@pytest.mark.parametrize(
    ("files", "name"), [(("x/data.csv", "y/data.csv"), "data"), (("数据.csv", "данные.csv"), "own")]
)
def test_two_files_never_share_their_results(files, name, suite_of):
    names = []
    for file in files * 2:
        suite = suite_of(write(file))
        names.append(suite["suite"])
        Path("results", names[-1]).mkdir(parents=True, exist_ok=True)
        Path("results", names[-1], "config.json").write_text(json.dumps(suite))
    assert names[0] == name != names[1] and names[:2] == names[2:]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["t.csv", "--encoding", "klingon"], "--encoding: "),
        (["t.csv", "--image-size", "0"], "--image-size: "),
        (["t.csv", "--delimiter", "ab"], "--delimiter: "),
        (["t.csv", "--encoders", "resnet50"], "take images"),
    ],
)
def test_a_mistake_is_named_before_the_run(flags, cause, workdir, capsys):
    write("t.csv")
    assert main(["run", "--data", *flags]) == 1
    assert cause in capsys.readouterr().err


def test_names_that_the_font_lacks_are_numbered_with_a_key():
    assert legible(["grün", "дуб"], 20) == (["grün", "дуб"], "")
    assert legible(["猫", "dog"], 20) == (["#1", "#2"], " Classes: #1 is 猫; #2 is dog.")
    assert legible(["a long name, 1", "a long name, 2"], 8)[0] == ["#1", "#2"]


def test_without_a_home_to_write_in_the_caches_go_under_out(suite_of, monkeypatch):
    Path("home").touch()  # unlike a mode, a file in the way stops root too
    monkeypatch.setattr(os, "environ", {"HOME": str(Path("home").resolve())})
    suite_of(write("t.csv"), "--out", "out")
    assert Path(os.environ["XDG_CACHE_HOME"]).is_relative_to(Path("out").resolve())
    monkeypatch.setattr(os, "environ", {"HOME": str(Path.cwd())})
    suite_of("t.csv")
    assert "XDG_CACHE_HOME" not in os.environ
