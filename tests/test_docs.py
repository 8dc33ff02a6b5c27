"""The code in the docs runs as it is written."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import yaml
from support.manual import block, blocks
from support.needs import missing
from support.runs import ROOT, accuracy, command, run_here

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite import Experiment, Suite
from cefi.bench.report.build import build_report
from cefi.cli import reference
from cefi.methods.catalogue import Settings

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")),
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted(ROOT.glob("results/*/README.md")),
]


def test_the_readmes_snippet(capsys):
    exec(block("README.md", "python"), {})
    assert float(capsys.readouterr().out.split()[0]) > 0.85


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_the_librarys_guide_shows_what_it_says(workdir, capsys):
    exec("".join(blocks("docs/library.md", "python")), {})
    printed = re.findall(r"(?m)^([a-z][^:,\n]+)[:,].*?(\d\.\d+)$", capsys.readouterr().out)
    found, own = dict(printed), [float(value) for name, value in printed if name == "own classes"]
    two, three = (float(found[f"{count} devices"]) for count in ("two", "three"))
    assert max(two, float(found["without south"])) < three < float(found["of those"])
    assert two < float(found["adapted"]) and float(found["no shared set"]) > 0.62
    assert found["after loading"] == found["three devices"] == found["as a classifier"]
    assert float(found["valley together"]) > float(found["valley alone"]) + 0.03
    # Its peers' rate is three quarters of the true one, and its twenty negatives lower that.
    assert float(found["new together"]) > 0.75 and 0.35 < float(found["new risk"]) < 0.75
    assert float(found["this patient's risk"]) > 0.15
    assert own[0] <= own[1] and own[2] > 0.9


def test_the_plugins_appear_in_the_tables(workdir, monkeypatch):
    Path("mine.py").write_text(block("docs/extending.md", "python", 1))
    monkeypatch.syspath_prepend(workdir)
    metrics = run_here(yaml.safe_load(block("docs/extending.md", "yaml", 1)))
    del sys.modules["mine"]
    assert accuracy(metrics, "cefi", rule="soft_vote") > accuracy(metrics, "solo")
    build_report([Path("results/mine")], Path("out"))
    rules = Path("out/tables/first-rules-1.md").read_text()
    assert all(name in rules for name in ("mine:median", "five_digits", "square_roots"))


def test_the_example_with_pretrained_encoders(capsys):
    try:
        runpy.run_path(str(ROOT / "examples/pretrained_encoders.py"))
    except CefiError as error:
        if "Hugging Face" not in str(error):
            raise
        missing(str(error))
    alone, strict, plus = map(float, re.findall(r"0\.\d{3}", capsys.readouterr().out))
    assert alone + 0.1 < strict < plus


def test_the_example_behind_a_model_server():
    said = command([sys.executable, ROOT / "examples/serving.py"])
    assert float(re.findall(r"AUC over HTTP: (\S+)", said)[0]) > 0.75 and "process: True" in said


def test_the_suite_reference_is_valid_and_names_every_key():
    assert load_plan(yaml.safe_load(block("docs/suites.md", "yaml"))).cells
    tables = re.findall(r"(?m)^\| (.*?) \|", (ROOT / "docs/suites.md").read_text())
    keys = {key for model in (Suite, Experiment) for key in model.model_fields}
    assert keys <= set(re.findall(r"`(\w+)`", " ".join(tables)))


def test_the_reference_is_current_and_explains_every_setting():
    page = (ROOT / "docs/reference.md").read_text()
    assert page == reference.page() + "\n", "run `make reference`"
    explained = set(re.findall(r"(?m)^\| `([\w.]+)` \| `.+` \| \S.{8,}\. \|$", page))
    assert explained == {
        f"{g}.{key}" for g, keys in Settings().model_dump().items() for key in keys
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text())
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
