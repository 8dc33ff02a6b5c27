"""One of the paper's tables by its name: its plan, its cost, and its rehearsal."""

import re
from pathlib import Path

import pandas as pd
import pytest
from support.runs import CEFI, ROOT, command, run_here, suite, write_suite

from cefi import CefiError
from cefi.bench.plan.paper_items import ITEMS
from cefi.bench.plan.plan import load_plan
from cefi.cli import main

PAPER = {"suite_file": ROOT / "config/paper.yaml"}


def test_a_table_runs_only_what_it_needs_and_shares_that_with_the_whole_paper():
    plan, whole = load_plan(PAPER | {"only": "table-iii"}), load_plan(PAPER)
    assert {entry.method for one in plan.cells for entry in one.cell.entries} == {"solo", "cefi"}
    assert len(plan.cells) == 6 * 5 and len(plan.jobs) < 200
    assert {name for name, job in plan.jobs.items() if job.stage != "score"} <= whole.jobs.keys()


def test_every_table_and_figure_has_a_name_and_an_unknown_one_is_refused():
    plan = load_plan(PAPER | {"only": [item.slug for item in ITEMS]})
    named = {one.cell.experiment.rpartition(".")[2] for one in plan.cells}
    assert named == {item.slug for item in ITEMS}
    with pytest.raises(CefiError, match=r"the command line: only.*table-ix"):
        load_plan(PAPER | {"only": "table-ix"})


def test_the_plan_fits_a_screen_and_says_what_is_missing(workdir, capsys):
    assert main(["plan", "paper", "--only", "table-ii-c"]) == 0
    said = capsys.readouterr().out
    assert len(said.splitlines()) <= 24 and not Path("results").exists()
    assert re.search(r"(?s)Downloads .*uci_har.*Missing .*Kaggle", said)


def test_the_plan_knows_what_is_cached(workdir, capsys):
    run_here(config := suite(methods="solo"))
    config["experiments"]["one"]["methods"] = ["solo", "cefi_auto"]
    assert main(["plan", write_suite(config)]) == 0
    assert "3 to run: 1 features, 1 cooperate, 1 score" in capsys.readouterr().out


def test_a_rehearsal_makes_a_table_with_no_download_and_marks_it(workdir, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command([*CEFI, "run", "paper", "--only", "table-v", "--rehearse"])
    assert not Path("data").exists() and not Path("results/paper").exists()
    tables = Path("reports/paper-rehearsal/tables")
    assert "not run" not in (tables / "table-v.csv").read_text()
    assert all("Rehearsal" in table.read_text() for table in tables.glob("*.md"))
    assert pd.read_csv("results/paper-rehearsal/metrics.csv")["marks"].str.contains("rehe").all()
