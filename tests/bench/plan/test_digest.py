import shutil
from pathlib import Path

import pytest
from support.runs import suite, task_of

from cefi.bench.plan import digest
from cefi.bench.plan.freshness import Code
from cefi.bench.plan.plan import load_plan
from cefi.core.paths import PACKAGE


def modules(stage):
    return set(digest.tracked([f"cefi.bench.stages.{stage}"]))


def test_a_stage_tracks_what_it_imports_and_no_more():
    assert {"cefi.models.training", "cefi.models.layers"} <= modules("local")
    assert not {m for m in modules("encode") if m.startswith(("cefi.models.t", "cefi.methods"))}
    assert not {m for m in modules("score") if m.startswith(("cefi.bench.report", "cefi.models"))}
    assert "cefi.bench.plan.graph" not in modules("dataset") | modules("fetch")


ALL = {"fetch", "dataset", "split", "partition", "encode", "gather", "local", "align", "score"}
ALL |= {"solo", "cefi"}


@pytest.mark.parametrize(
    ("file", "reached"),
    [
        ("core/settings.py", set()),
        ("methods/__init__.py", set()),
        ("methods/cefi/spec.py", set()),
        ("methods/cefi_auto/method.py", set()),
        ("bench/plan/graph.py", set()),
        ("methods/cefi/method.py", {"cefi"}),
        ("methods/solo/method.py", {"solo"}),
        ("methods/recipe.py", {"cefi"}),
        ("core/registry.py", {"local", "align", "solo", "cefi", "score"}),
        ("data/catalogue.py", {"fetch", "dataset", "split", "partition"}),
        ("bench/plan/inputs.py", {"fetch", "dataset"}),
        ("core/storage.py", ALL),
        ("bench/stages/task.py", ALL),
    ],
)
def test_an_edit_reaches_the_jobs_that_run_it_and_no_others(file, reached, tmp_path, monkeypatch):
    plan = load_plan(suite(methods=["solo", "cefi"], encoders="random"))

    def digests():
        code, jobs = Code(plan), plan.jobs.values()
        names = [job.settings.get("method", {"name": job.stage})["name"] for job in jobs]
        return set(zip(names, map(code.digest, jobs), strict=True))

    before = digests()
    copy = shutil.copytree(PACKAGE, tmp_path / "cefi", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(digest, "PACKAGE", copy)
    with (copy / file).open("a") as stream:
        stream.write("EDITED = 1\n")
    assert {name for name, _ in digests() - before} == reached


def test_editing_a_plugins_code_changes_its_job_but_a_comment_does_not(workdir):
    def task(source):
        Path("my_rules.py").write_text(source)
        plan = load_plan(suite(rules="my_rules:first"))
        return [task_of(plan, job) for job in plan.last_jobs]

    first = task("def first(logits, context): return logits[0]")
    assert first == task('def first(logits, context):\n    "Why."\n    return logits[0]  # so')
    assert first != task("def first(logits, context): return logits[1]")


@pytest.mark.parametrize(
    ("source", "reached"),
    [
        ("from cefi import consensus_loss", "cefi.methods.cefi.losses"),
        ("from cefi import *", "cefi.methods.cefi.losses"),
        ("import cefi as c\nloss = c.consensus_loss", "cefi.methods.cefi.losses"),
        ("from cefi.methods.cefi import losses", "cefi.methods.cefi.losses"),
        ("", "mine"),
        ("from . import near", "mine.inner.near"),
        ("from ..far import name", "mine.far"),
        ("import importlib\nimportlib.import_module('mine.far')", "mine.far"),
        ("part = 'mine.far:name'", "mine.far"),
    ],
)
def test_every_way_of_importing_is_followed(source, reached, workdir):
    Path("mine/inner").mkdir(parents=True)
    for name in ("__init__", "far", "inner/near"):
        Path(f"mine/{name}.py").touch()
    Path("mine/inner/plugin.py").write_text(source)
    assert reached in digest.tracked(["mine.inner.plugin"], ["."])


def test_a_plugin_on_the_python_path_is_tracked_and_a_library_is_not(tmp_path, monkeypatch):
    (tmp_path / "on_the_path.py").write_text("import json, numpy")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(digest.tracked(["on_the_path"])) == ["on_the_path"]


def test_nor_is_a_library_that_was_installed_on_the_python_path(tmp_path, monkeypatch):
    for folder in ("wide", "wide-1.dist-info"):
        (tmp_path / folder).mkdir()
    (tmp_path / "wide-1.dist-info/RECORD").write_text("wide/__init__.py,,\nnarrow.py,,\n")
    (tmp_path / "wide/__init__.py").touch()
    (tmp_path / "narrow.py").touch()
    (tmp_path / "beside_them.py").write_text("import wide, narrow")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(digest.tracked(["beside_them"])) == ["beside_them"]
