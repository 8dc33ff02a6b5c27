"""One budget of trials for every method, on dev splits."""

from collections import Counter
from pathlib import Path

import pytest
from support.manual import block
from support.runs import run_here, suite

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.methods.catalogue import SPECS, family


def test_ours_and_the_rivals_get_the_same_number_of_distinct_trials():
    methods = [*family("ours", "rival"), "fed_et", "fed_avg", "fed_avg_ft"]
    (planned,) = load_plan(suite(top={"tune": 8}, methods=methods)).cells
    trials = {(entry.method, entry.settings.model_dump_json()) for entry in planned.cell.entries}
    assert Counter(method for method, _ in trials) == {"solo": 1, **dict.fromkeys(methods, 8)}
    assert planned.cell.evaluate_on == "dev" and all(SPECS[method].search for method in methods)


def test_a_users_method_is_tuned_and_every_trial_is_kept(workdir, monkeypatch):
    Path("tuned.py").write_text(block("docs/extending.md", "python"))
    monkeypatch.syspath_prepend(workdir)
    top = {"tune": 3, "methods": {"mine": "tuned:Relative"}}
    metrics = run_here(suite(top=top, methods="mine")).query("method == 'mine'")
    scores = metrics.groupby("ablation")[["accuracy", "mix_accuracy"]].mean().mean(axis=1)
    assert scores.nunique() == 3 and set(metrics["evaluate_on"]) == {"dev"}
    build_report([Path("results/test-tuning")], Path("out"))
    best = scores.idxmax().partition(" with ")[2] or "as it is"
    assert f"at best {scores.max():.3f}: {best}" in " ".join(
        Path("out/headline.txt").read_text().split()
    )


def test_methods_with_nothing_to_search_are_refused():
    with pytest.raises(CefiError, match="none can be tuned"):
        load_plan(suite(top={"tune": 4}, methods=["solo", "cefi"]))


def test_two_methods_that_read_one_group_can_each_have_their_tuned_values():
    own = {"fed_avg": {"fed_et": {"lr": 0.01}}}
    config = suite({"fed_et": {"rounds": 2}}, methods=["fed_et", "fed_avg"], method_settings=own)
    found = [entry.settings.fed_et for entry in load_plan(config).cells[0].cell.entries]
    assert [(one.rounds, one.lr) for one in found] == [(2, 0.05), (2, 0.01)]
    with pytest.raises(CefiError, match=r"method_settings\.fed_av: unknown method"):
        load_plan(suite(method_settings={"fed_av": {}}))


def test_a_method_with_fewer_trials_than_asked_for_is_named():
    plan = load_plan(suite(top={"tune": 20}, methods=["solo", "cefi", "analytic", "fed_md"]))
    given = Counter(entry.method for entry in plan.cells[0].cell.entries)
    assert given["fed_md"] == 20 and plan.notes == [
        "cefi is not tuned, since its spec has no `search`.",
        f"analytic has only {given['analytic']} of the 20 trials, since its `search` has no more.",
    ]
