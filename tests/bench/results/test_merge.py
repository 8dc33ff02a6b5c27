"""Shards merged without their caches, against one run of the whole suite."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.runs import ROOT, run_here, suite

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite import Suite
from cefi.bench.plan.suite_file import merged
from cefi.bench.results.reader import load, still_missing
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.runner import run_collection
from cefi.cli import main
from cefi.methods.catalogue import Settings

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
        unfinished = Commands(load_plan(WHOLE | SHARDS["first"])).collection()
        run_collection(json.loads(unfinished), Path("results/unfinished"))
        for name, changes in SHARDS.items():
            run_here(WHOLE | {"suite": name, **changes})
    shutil.rmtree(folder / "results/cache")
    return folder / "results"


@pytest.fixture(autouse=True)
def copies(runs, workdir):
    shutil.copytree(runs, workdir, dirs_exist_ok=True)


def files(folder):
    paths = Path(folder).rglob("*.*")
    kept = (path for path in paths if "earlier" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in kept}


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


def test_a_gap_of_one_method_is_that_methods_alone():
    metrics = pd.read_csv("seed_1/metrics.csv", dtype=str, keep_default_na=False)
    shutil.copytree("seed_1", "supplied")
    metrics[metrics["method"] == "solo"].to_csv("seed_1/metrics.csv", index=False)
    metrics[metrics["method"] != "solo"].to_csv("supplied/metrics.csv", index=False)
    (cell,) = json.loads(Path("unfinished/provenance.json").read_text())["missing"]
    about = json.loads(Path("seed_1/provenance.json").read_text())
    about["missing"] = [cell | {"method": name} for name in ("cefi_strict", "solo/ablated")]
    Path("seed_1/provenance.json").write_text(json.dumps(about))

    assert main(["merge", "unfinished", "seed_1", "--out", "out"]) == 0
    results = load([Path("out")])
    assert [gap["method"] for gap in results.missing] == ["cefi_strict", "solo/ablated"]
    marked = results.metrics[results.metrics["marks"].str.contains("seed 1 is missing")]
    assert set(marked["method"]) == {"cefi_strict"}
    results = load([Path("out"), Path("supplied")])
    assert [gap["method"] for gap in results.missing] == ["solo/ablated"]
    assert not results.metrics["marks"].str.contains("missing").any()


def test_one_methods_analysis_fills_no_gap_of_anothers():
    (found,) = json.loads(Path("second/analyses.json").read_text())
    gaps = [found | {"what": "bound", "method": name} for name in ("cefi_strict", "mine")]
    assert still_missing(gaps, [], [found]) == gaps[1:]


def test_replace_takes_an_experiment_from_the_later_folder():
    assert main(["merge", "whole", "changed", "--out", "whole", "--replace"]) == 0
    results = load([Path("whole")])
    assert set(results.of("one").metrics["method"]) == {"solo"} and len(results.of("two").metrics)
    assert files("whole/predictions") == files("changed/predictions") | files("second/predictions")


def test_replace_keeps_other_seeds_and_sets_aside_what_it_replaces():
    assert main(["merge", "seed_0", "seed_1", "--out", "seed_0", "--replace"]) == 0
    assert_same_records("seed_0", "first")
    assert not Path("seed_0/earlier").exists()
    before = files("seed_0")
    assert main(["merge", "seed_0", "changed", "--out", "seed_0", "--replace"]) == 0
    (aside,) = Path("seed_0/earlier").iterdir()
    assert files(shutil.move(aside, "aside")) == before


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


def edit_config(folder, changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(merged(json.loads(path.read_text()), changes)))


def assert_refused(first, second, cause, capsys):
    assert main(["merge", first, second, "--out", "out"]) == 1
    assert cause in capsys.readouterr().err and not Path("out").exists()
    with pytest.raises(CefiError, match=cause):
        load([Path(first), Path(second)])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"datasets": {"digits": {"path": "digits.csv"}}}, "the data set 'digits' differently"),
        ({"setups": {"mlp": ["cnn"]}}, "the set-up 'mlp' differently"),
        ({"encoders": {"mlp": {"library": "random"}}}, "the encoder 'mlp' differently"),
        ({"partitions": {"moderate": "mild"}}, "the partition 'moderate' differently"),
        ({"methods": {"cefi_strict": {"unify": True}}}, "the method 'cefi_strict' differently"),
        ({"settings": {"local": {"epochs": [3, 8]}}}, "differently, in local.epochs"),
        ({"resolved_settings": {"one": {"gcca": {"ridge": 9}}}}, "differently, in gcca.ridge"),
    ],
)
def test_seeds_under_another_definition_are_not_averaged(changes, cause, capsys):
    edit_config("seed_1", changes)
    assert_refused("seed_0", "seed_1", cause, capsys)


@pytest.mark.parametrize(
    "attacking", [{"analyses": ["reconstruction"]}, {"attacks": {"extraction": ["copy"]}}]
)
def test_the_attacks_settings_count_only_where_one_ran(attacking, capsys):
    edit_config("seed_1", {"resolved_settings": {"one": {"attack": {"epochs": 7}}}})
    assert main(["merge", "seed_0", "seed_1", "--out", "both"]) == 0
    for shard in ("seed_0", "seed_1"):
        edit_config(shard, {"experiments": {"one": attacking}})
    assert_refused("seed_0", "seed_1", "differently, in attack.epochs", capsys)


def test_own_data_may_lie_elsewhere_but_must_be_the_same(capsys):
    def shard(name, seed, shift=0, **options):
        x = np.random.default_rng(0).normal(size=(80, 3)) + shift
        pd.DataFrame(x, columns=list("abc")).assign(y=["p", "q"] * 40).to_csv(
            f"{name}.csv", index=False
        )
        top = {"suite": name, "datasets": {"own": {"path": f"{name}.csv", "label": "y", **options}}}
        grid = {"dataset": "own", "partition": "dirichlet_9", "devices": 2, "methods": "solo"}
        run_here(suite(top=top, seed=seed, **grid))
        return f"results/{name}"

    first = shard("first", 0)
    assert_refused(first, shard("ignoring", 1, ignore=["a"]), "define the data set 'own'", capsys)
    assert main(["merge", first, shard("moved", 1), "--out", "both"]) == 0
    assert_refused("both", shard("edited", 2, shift=1), "contents of the data set 'own'", capsys)


def test_a_merged_folder_remembers_each_experiments_settings(capsys):
    edit_config("second", {"settings": {"local": {"epochs": 3}}})
    assert main(["merge", "seed_0", "second", "--out", "seed_0"]) == 0
    assert main(["merge", "seed_0", "seed_1", "--out", "seed_0"]) == 0


def test_a_name_keeps_one_meaning_across_experiments_unless_it_is_unused(capsys):
    edit_config("first", {"partitions": {"disjoint": "mild"}})
    assert main(["merge", "first", "second", "--out", "fine"]) == 0
    assert json.loads(Path("fine/config.json").read_text())["partitions"] == {}
    edit_config("first", {"setups": {"mlp": ["cnn"]}})
    assert main(["merge", "first", "second", "--out", "out"]) == 1
    assert "the set-up 'mlp' differently" in capsys.readouterr().err


def test_the_first_releases_results_merge_with_more_seeds_of_today():
    """`results/gpu` was written by it. Today's twin has every key that has been added since."""
    old = shutil.copytree(ROOT / "results/gpu", Path("old"))
    new = shutil.copytree(old, Path("new"))
    config = json.loads((old / "config.json").read_text())
    resolved = config.pop("resolved_settings")
    today = Suite.model_validate({k: v for k, v in config.items() if k in Suite.model_fields})
    resolved = {name: Settings.model_validate(own).model_dump() for name, own in resolved.items()}
    (new / "config.json").write_text(
        json.dumps({**today.model_dump(), "resolved_settings": resolved})
    )
    (new / "analyses.json").write_text("[]")
    for name in ("metrics", "label_counts", "rounds", "traffic"):
        table = pd.read_csv(new / f"{name}.csv", dtype=str, keep_default_na=False)
        table.assign(seed="10" + table["seed"]).to_csv(new / f"{name}.csv", index=False)

    assert main(["merge", "old", "new", "--out", "out"]) == 0
    assert (
        len(load([Path("out")]).metrics)
        == len(load([old, new]).metrics)
        == 2 * len(load([old]).metrics)
    )
