"""What the cache keeps: less of it changes no result, and `cefi plan` knows how much it is."""

import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from support.runs import ROOT, run_here, suite

from cefi.bench.plan import graph
from cefi.bench.plan.disk import disk_mb
from cefi.bench.plan.plan import load_plan

FEW_EPOCHS = {group: {"epochs": 2} for group in ("local", "ce", "co")}


def cached(pattern):
    return list(Path("results/cache").rglob(pattern))


def test_features_that_are_not_kept_give_the_same_results(workdir):
    found = []
    for keep in (True, False):
        shutil.rmtree("results", ignore_errors=True)
        experiment = {"methods": ["cefi", "cefi_strict"], "analyses": "bound"}
        metrics = run_here(suite(FEW_EPOCHS, {"keep_features": keep}, **experiment))
        found.append((metrics, Path("results/test/analyses.json").read_text()))
        assert len(cached("view_*")) == 3 * keep
    assert found[0][0].equals(found[1][0]) and found[0][1] == found[1][1]


def test_a_job_that_applies_the_rules_itself_gives_the_same_scores(workdir, monkeypatch):
    config = suite(FEW_EPOCHS, methods="cefi", rules=["random", "calibrated", "oracle"])
    from_logits = run_here(config)
    shutil.rmtree("results/cache/cooperate")
    monkeypatch.setattr(graph, "MOST_DEVICES_FOR_LOGITS", 2)
    columns = ["rule", "origin", "accuracy", "auc", "log_loss", "query_bytes", "training_bytes"]
    pd.testing.assert_frame_equal(run_here(config)[columns], from_logits[columns])
    assert not cached("logits_*")


def test_each_stage_fills_about_what_was_estimated(workdir):
    methods = ["solo", "input_sharing", "centralised", "cefi"]
    config = suite(encoders="random", methods=methods) | {"settings": FEW_EPOCHS}
    run_here(config)
    estimated, filled = Counter(), Counter()
    for job in load_plan(config).jobs.values():
        estimated[job.stage] += disk_mb(job)
        filled[job.stage] += sum(file.stat().st_size for file in Path(job.folder).iterdir()) / 1e6
    for stage in ("encode", "gather", "local", "align", "cooperate"):
        assert estimated[stage] == pytest.approx(filled[stage], rel=0.1), stage


def test_the_paper_fits_in_50_gb():
    plan = load_plan({"suite_file": ROOT / "config/paper.yaml"})
    assert sum(map(disk_mb, plan.jobs.values())) < 50_000
