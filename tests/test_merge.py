"""Shards merged without their caches, against one run of the whole suite."""

import contextlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support.runs import run_here, suite

from cefi.bench.plan.plan import load_plan
from cefi.bench.report.results import load
from cefi.bench.results.collect import collect
from cefi.cli import main

pytestmark = pytest.mark.xdist_group("merge")
WHOLE = suite(methods=["solo", "cefi_strict"], seed=[0, 1])
ONE = WHOLE["experiments"]["one"]
WHOLE["experiments"]["two"] = {**ONE, "partition": "disjoint", "seed": 0, "analyses": ["bound"]}
SHARDS = {
    "whole": {},
    "first": {"only": "one"},
    "second": {"only": "two"},
    "seed_0": {"experiments": {"one": {**ONE, "seed": 0}}},
    "seed_1": {"experiments": {"one": {**ONE, "seed": 1}}},
    "changed": {"experiments": {"one": {**ONE, "methods": ["solo"], "partition": "disjoint"}}},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with contextlib.chdir(folder):
        run_here(WHOLE | {"suite": "seed_0", **SHARDS["seed_0"]})
        collect(load_plan(WHOLE | SHARDS["first"]), Path("results/unfinished"))
        for name, changes in SHARDS.items():
            run_here(WHOLE | {"suite": name, **changes})
    shutil.rmtree(folder / "results/cache")
    return folder / "results"


@pytest.fixture(autouse=True)
def copies(runs, workdir):
    shutil.copytree(runs, workdir, dirs_exist_ok=True)


def files(folder):
    paths = Path(folder).rglob("*.*")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def assert_same_records(ours, theirs):
    ours, theirs = files(ours), files(theirs)
    assert ours.keys() == theirs.keys()
    for name in ("metrics.csv", "per_class.csv", "traffic.csv", "analyses.json"):
        assert ours[name] == theirs[name]
    for name in ("timings.csv", "curves.csv"):
        assert sorted(ours[name].splitlines()) == sorted(theirs[name].splitlines())


def test_shards_in_any_order_give_the_whole_run():
    assert main(["merge", "second", "first", "--out", "new folder"]) == 0
    assert_same_records("new folder", "whole")
    assert list(load([Path("new folder")]).titles) == ["one", "two"]


def test_more_seeds_join_a_folder_in_place():
    assert main(["merge", "seed_0", "seed_1", "--out", "seed_0"]) == 0
    assert_same_records("seed_0", "first")
    assert json.loads(Path("seed_0/config.json").read_text())["experiments"]["one"]["seed"] == [
        0,
        1,
    ]


def test_what_was_missing_stays_so_until_a_shard_supplies_it():
    assert main(["merge", "unfinished", "second", "--out", "out"]) == 0
    assert [gap["seed"] for gap in load([Path("out")]).missing] == [1]
    assert main(["merge", "out", "seed_1", "--out", "out"]) == 0
    assert json.loads(Path("out/provenance.json").read_text())["missing"] == []


def test_replace_takes_an_experiment_from_the_later_folder():
    assert main(["merge", "whole", "changed", "--out", "whole", "--replace"]) == 0
    results = load([Path("whole")])
    assert set(results.of("one")["method"]) == {"solo"} and len(results.of("two"))
    assert files("whole/predictions") == files("changed/predictions") | files("second/predictions")


def test_a_job_that_ran_at_two_commits_is_listed_with_both():
    first = pd.read_csv("first/timings.csv").assign(commit="earlier")
    second = pd.read_csv("second/timings.csv").assign(commit="later")
    assert set(first["job"]) & set(second["job"])
    first.to_csv("first/timings.csv", index=False)
    second.to_csv("second/timings.csv", index=False)
    assert main(["merge", "first", "second", "--out", "out"]) == 0
    assert pd.read_csv("out/timings.csv").equals(pd.concat([first, second], ignore_index=True))


def test_the_large_files_may_be_absent():
    shutil.rmtree("first/predictions")
    for name in ("per_class", "curves"):
        Path(f"first/{name}.csv").unlink()
    assert main(["merge", "first", "second", "--out", "first"]) == 0
    assert files("first")["metrics.csv"] == files("whole")["metrics.csv"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["whole", "second", "--out", "whole"], "both hold a cell of the experiment 'two'"),
        (["first", "changed", "--out", "first"], "define the experiment 'one' differently"),
        (["first", "second", "--out", "whole"], "whole is not empty"),
        (["first", "gone", "--out", "first"], "gone is no suite's results folder"),
        (["first", "seed_1", "second", "--out", "second", "--replace"], "traffic.csv is missing"),
        (["first", "seed_1", "--out", "first", "--replace"], "no column 'experiment'"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(words, cause, capsys):
    Path("seed_1/traffic.csv").write_text("damaged")
    before = files(".")
    assert main(["merge", *words]) == 1
    assert cause in capsys.readouterr().err and files(".") == before
