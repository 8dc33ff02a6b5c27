"""The results in the repository, and what is made of them."""

from support.runs import ROOT

from cefi.report.build import build_report
from cefi.report.results import load


def tables(report):
    return {path.name: path.read_text() for path in (report / "tables").iterdir()}


def test_the_published_tables_follow_from_the_published_metrics(tmp_path):
    build_report([ROOT / "results/cpu"], tmp_path)
    assert tables(tmp_path) == tables(ROOT / "reports/cpu")


def test_the_published_metrics_are_whole_and_come_from_commits():
    results = load([ROOT / "results/cpu"])
    assert not results.missing and set(results.metrics["evaluate_on"]) == {"test"}
    assert all(len(run["commit"]) == 40 for run in results.environments)
