"""A user's method, from the manual's one file."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from released import pinned
from support.manual import block
from support.runs import accuracy, jobs_of, run_here, run_jobs, suite

from cefi import CefiError, Federation
from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.bench.results.collect import collect
from cefi.bench.results.reader import read_table
from cefi.bench.stages.task import settings_of

FAULTY = """

class Plain(Relative):
    spec = cefi.Spec()

class Broken(Relative):
    def fit(self, peers):
        raise ZeroDivisionError

class Unbuilt(Relative):
    blank = cefi.Method.blank

class Misshapen(Relative):
    def poll(self, inputs, peers):
        return {0: self.embed(inputs)}

from cefi.methods.cefi.method import PerDevice
from cefi.methods.common.pooling.ratios import RATIO
"""
OWN = {"methods": {"mine": "relative:Relative"}}
pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


@pytest.fixture
def relative(workdir, monkeypatch):
    Path("relative.py").write_text(block("docs/extending.md", "python") + FAULTY)
    monkeypatch.syspath_prepend(workdir)
    yield __import__("relative")
    del sys.modules["relative"]


def test_it_is_swept_and_appears_in_every_table(relative):
    config = yaml.safe_load(block("docs/extending.md", "yaml")) | {"device": "cpu"}
    config["experiments"]["first"]["partition"] = "dirichlet_0.1"
    metrics = run_here(config)
    few, many = (metrics[metrics["sweep"] == f"relative.anchors={n}"] for n in (16, 128))
    assert accuracy(many, "relative") > accuracy(few, "relative") > accuracy(few, "solo")
    assert len(jobs_of(config, "cooperate")) == 5  # the sweep reruns no other method
    build_report([Path("results/relative")], Path("out"))
    for table in (
        "headline",
        "differences",
        "first-gains",
        "first-methods",
        "first-traffic",
        "sharing",
    ):
        assert "Relative anchors" in Path(f"out/tables/{table}.csv").read_text()
    assert "no,no,not known,no,the anchors'" in Path("out/tables/sharing.csv").read_text().replace(
        '"', ""
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"anchor": 3}, "settings.mine.anchor: unknown key.*'anchors'"),
        ({"anchors": [8, "x"]}, "integer"),
    ],
)
def test_its_settings_are_checked_before_any_job(values, cause, relative):
    with pytest.raises(CefiError, match=cause):
        load_plan(suite({"mine": values}, OWN, methods="mine"))


def test_it_gets_every_group_of_settings_that_a_method_may_read(relative):
    changes = {
        "deep": {"rounds": 4},
        "privacy": {"epsilon": 2, "delta": 0.01},
        "fed_et": {"rounds": 7},
    }
    (job,) = jobs_of(suite(changes, OWN, methods="mine"), "cooperate")
    found = settings_of(job.settings)
    assert (found.deep.rounds, found.privacy.delta, found.fed_et.rounds) == (4, 0.01, 7)


def test_a_spec_of_its_own_narrows_its_key(relative):
    Path("about.py").write_text(
        "import cefi\nSPEC = cefi.Spec(code='relative:Relative', reads=('deep',))"
    )
    top = {"methods": {"mine": "about:SPEC"}}
    (job,) = jobs_of(suite({"mine": {"anchors": 5}}, top, methods="mine"), "cooperate")
    assert job.settings.keys() == {"seed", "method", "deep"}
    assert job.settings["method"] == {"name": "relative:Relative", "options": {"anchors": 5}}


def test_an_alignment_that_is_a_function_is_refused_with_the_remedy(relative):
    with pytest.raises(CefiError, match=r"subclass of cefi\.Method"):
        Federation(pinned.devices(), {"alignment": "relative:normalize"}).fit(pinned.SHARED)


def test_the_analyses_study_it_and_train_no_other_method(relative):
    settings = {"attack": {"epochs": 1, "channels": 2}, "geometry": {"samples": 10}}
    config = suite(settings, OWN, methods="mine", analyses=["reconstruction", "geometry"])
    run_here(config)
    attack, geometry = json.loads(Path("results/test/analyses.json").read_text())
    assert list(attack["result"]["attacks"]) == ["mean_image", "features", "mine"]
    assert "mine" in geometry["result"]["panels"] and not jobs_of(config, "align")


def test_a_failing_method_costs_its_own_rows_alone(relative):
    plan = load_plan(suite(methods=["solo", "relative:Broken", "relative:Plain"]))
    broken = next(job for job in plan.jobs.values() if job.label.endswith("Broken"))
    run_jobs(
        plan, (job for job in plan.jobs.values() if job is not broken and job.stage != "score")
    )
    with pytest.raises(ZeroDivisionError):
        run_jobs(plan, [broken])
    collect(plan, Path("results/test"))
    metrics = read_table(Path("results/test"), "metrics")
    assert list(metrics["method"].unique()) == ["solo", "relative:Plain"]
    build_report([Path("results/test")], Path("out"))
    assert "anchor_rows" in Path("out/tables/one-methods.csv").read_text()
    assert "relative:Broken" in Path("out/tables/missing.csv").read_text()
    assert "is missing" not in Path("out/tables/headline.md").read_text()


def test_a_part_behaves_alike_however_it_is_spelt(relative):
    spellings = {
        "by_name": ("gcca", "ratio", "per_device", "ratio"),
        "by_path": (
            *("cefi.methods.common.gcca:Gcca", "cefi.methods.common.pooling.ratios:RATIO"),
            *("cefi.methods.cefi.method:PerDevice", "cefi.methods.count_rules:ratio"),
        ),
        "through_a_plugin": (
            "cefi.methods.common.gcca:Gcca",
            "relative:RATIO",
            "relative:PerDevice",
            "ratio",
        ),
    }
    parts = ("alignment", "teacher", "output", "rule")
    methods = {name: dict(zip(parts, words, strict=True)) for name, words in spellings.items()}
    metrics = run_here(suite({"ratio": {"steps": 30}}, {"methods": methods}, methods=list(methods)))
    by_origin = metrics.groupby("origin")[["accuracy", "training_bytes", "query_bytes"]]
    assert (by_origin.nunique() == 1).all(axis=None) and metrics["accuracy"].min() > 0.6
    assert metrics["marks"].str.contains("ratio.steps=30").all()


def test_the_library_stores_its_layers_and_needs_its_class_to_serve_them(relative, tmp_path):
    fitted = Federation(pinned.devices(), relative.Relative, settings={"anchors": 9})
    found, fresh = fitted.fit(pinned.SHARED).predict(pinned.QUERIES), pinned.devices()
    assert fitted.training_bytes["anchor_rows"] == 2 * 9 * 8
    for old, new in zip(fitted.devices, fresh, strict=True):
        old.save(tmp_path / old.name)
        new.load(tmp_path / old.name)
    served = Federation(fresh, relative.Relative).predict(pinned.QUERIES)
    np.testing.assert_array_equal(served.scores, found.scores)
    with pytest.raises(CefiError, match=r"fitted by relative:Relative; give that class"):
        Federation(fresh).predict(pinned.QUERIES)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("Relative", {"anchor": 3}, "Relative.anchor: unknown key"),
        ("Unbuilt", {}, "needs a function `blank"),
        ("Misshapen", {}, r"Misshapen gave logits of the shape \[100, 64\], not \[100, 6\]"),
        ("Similarities", {}, "no subclass of cefi.Method"),
    ],
)
def test_a_mistake_in_it_is_named(method, settings, cause, relative):
    with pytest.raises(CefiError, match=cause):
        federation = Federation(pinned.devices(), getattr(relative, method), settings=settings)
        federation.fit(pinned.SHARED).predict(pinned.QUERIES)
