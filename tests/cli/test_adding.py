"""A user's method, set beside a suite's stored results."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from support.manual import block
from support.runs import ROOT, run_here, suite, write_suite

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import load, read_table
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.runner import run_collection
from cefi.cli import main

PUBLISHED = suite(
    {"fed_et": {"lr": 0.5}, "local": {"epochs": 2}},
    methods=["solo", "cefi_strict"],
    seed=[0, 1],
    variants={"plain": {"method": "cefi_strict", "parts": {"rule": "soft_vote"}}},
)
PUBLISHED["experiments"]["other"] = {**PUBLISHED["experiments"]["one"], "seed": 0, "variants": {}}
ADD = ["suite.yaml", "--only", "one", "--add", "added_method:Relative"]
OTHERS = """
class Nosy(Relative):
    def fit(self, peers):
        assert self.settings.fed_et.lr
        super().fit(peers)

class Poor(Relative):
    class Options(Relative.Options):
        anchors: int = 1
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("published"))
        run_here(PUBLISHED)
        write_suite(PUBLISHED)
        Path("added_method.py").write_text(block("docs/extending.md", "python") + OTHERS)
    return folder


@pytest.fixture
def asked(published, workdir, monkeypatch):
    """Gives the suite that a command would hand to Snakemake."""
    shutil.copytree(published, workdir, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(workdir)

    def suite_of(*words):
        started = []
        monkeypatch.setattr(os, "execv", lambda program, command: started.extend(command))
        if main(list(words)):
            return None
        return yaml.safe_load(Path(started[started.index("--configfile") + 1]).read_text())

    return suite_of


def test_only_the_new_method_runs_and_it_joins_the_others(asked):
    before = {path: path.read_bytes() for path in Path("results/test").glob("*.*")}
    config = asked("run", *ADD)
    assert {e.method for one in load_plan(config).cells for e in one.cell.entries} == {"relative"}
    metrics, stored = run_here(config), read_table(Path("results/test"), "metrics")
    added = metrics[metrics["method"] == "relative"]
    assert set(added["seed"]) == {0, 1} and len(added) == 6
    assert list(metrics.drop(added.index)["accuracy"]) == list(
        stored[stored["experiment"] == "one"]["accuracy"]
    )
    assert "local.epochs=2" in added["marks"].iloc[0] and "fed_et" not in added["marks"].iloc[0]
    assert len(read_table(Path("results/test-relative"), "label_counts")) == 2 * 3 * 10
    assert {path: path.read_bytes() for path in before} == before


def test_it_takes_the_best_of_its_trials(asked):
    words = ["suite.yaml", "--only", "other", "--add", "relative=added_method:Poor"]
    trials = run_here(asked("tune", *words, "--trials", "3"))
    scores = trials.query("method == 'relative'").groupby("ablation")[["accuracy", "mix_accuracy"]]
    best = scores.mean().mean(axis=1).idxmax()
    (entry,) = load_plan(asked("run", *words)).cells[0].cell.entries
    taken = ", ".join(f"relative.{key}={value}" for key, value in entry.ref.options.items())
    assert best and f"relative with {taken}" == best


def test_a_method_that_has_failed_is_listed_as_missing(asked):
    collection = json.loads(Commands(load_plan(asked("run", *ADD))).collection())
    run_collection(collection, Path("results/failed"))
    assert [gap["method"] for gap in load([Path("results/failed")]).missing] == ["relative"] * 2


def test_results_of_other_settings_are_refused(asked):
    write_suite(PUBLISHED | {"settings": PUBLISHED["settings"] | {"local": {"epochs": 1}}})
    with pytest.raises(CefiError, match=r"in local\.epochs, so they cannot be compared"):
        run_here(asked("run", *ADD))


@pytest.mark.parametrize(("kind", "merges"), [("Relative", True), ("Nosy", False)])
def test_only_settings_that_a_method_reads_keep_folders_apart(kind, merges, asked, capsys):
    """The stored variant has parts of its own, so it counts as reading every group."""
    own = {"suite": "own", "methods": {"mine": f"added_method:{kind}"}}
    run_here(suite({"local": {"epochs": 2}, "mine": {"anchors": 8}}, own, methods="mine"))
    assert main(["merge", "results/test", "results/own", "--out", "both"]) == (0 if merges else 1)
    if merges:
        assert set(load([Path("both")]).metrics["method"]) == {"solo", "cefi_strict", "mine"}
        assert len(load([Path("results/test"), Path("results/own")]).metrics)
        resolved = json.loads(Path("both/config.json").read_text())["resolved_settings"]
        assert resolved["one"]["fed_et"]["lr"] == 0.5
    else:
        assert "differently, in fed_et.lr" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["suite.yaml", "--add", "Relative"], "--add takes module:Class"),
        (["suite.yaml", "--add", "solo=added_method:Relative"], "the name 'solo' is taken"),
        (["quick", "--add", "added_method:Relative", "--out", "new"], "Run it without --add first"),
    ],
)
def test_a_refusal_names_its_cause(words, cause, asked, capsys, monkeypatch):
    monkeypatch.setattr("cefi.cli.adding.bundled", Path)
    assert asked("run", *words) is None and cause in capsys.readouterr().err


def test_the_published_comparison_is_found_from_any_folder(asked):
    config = asked("run", "comparison", "--only", "scratch", "--add", "added_method:Relative")
    assert Path(config["beside"]).resolve() == ROOT / "results/comparison"
