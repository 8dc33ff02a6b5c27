"""The results in the repository, and what is made of them."""

import csv
import json
import re

from support.runs import ROOT

from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.bench.report.results import load


def tables(report):
    return {path.name: path.read_text() for path in (report / "tables").iterdir()}


def test_the_published_tables_follow_from_the_published_metrics(tmp_path):
    build_report([ROOT / "results/cpu"], tmp_path)
    assert tables(tmp_path) == tables(ROOT / "reports/cpu")


def test_the_published_metrics_are_whole_and_come_from_commits():
    results = load([ROOT / "results/cpu"])
    assert not results.missing and set(results.metrics["evaluate_on"]) == {"test"}
    assert all(len(run["commit"]) == 40 for run in results.environments)


def test_the_suite_defines_each_published_experiment_as_it_was_run():
    run = json.loads((ROOT / "results/cpu/config.json").read_text())
    suite = load_plan({"suite_file": str(ROOT / "config/cpu.yaml")}).suite.model_dump(mode="json")
    for name in run["only"]:
        assert suite["experiments"][name] == run["experiments"][name]


def test_the_readmes_table_is_the_reports():
    with (ROOT / "reports/cpu/tables/headline.csv").open() as file:
        headline = {row["Cell"]: row for row in csv.DictReader(file)}
    columns = ["Solo", "Paper", "CE-FI best", "cefi_strict", "cefi_plus", "Centralised"]
    lines = re.findall(r"(?m)^\| (.* 0\.\d{3}) \|$", (ROOT / "README.md").read_text())
    assert lines
    for cell, *numbers in ([text.strip() for text in line.split("|")] for line in lines):
        assert numbers == [headline[cell][column] for column in columns]
