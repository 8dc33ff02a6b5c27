"""The report, from made-up metrics whose right answers can be worked out by hand."""

import shutil
import subprocess

import pytest
from scipy import stats
from support.needs import missing

from cefi import CefiError
from cefi.bench.report import claims, experiment_tables, summary_tables
from cefi.bench.report.build import build_report
from cefi.bench.report.results import load
from cefi.bench.report.statistics import paired, select
from cefi.bench.results import records
from cefi.core.storage import write_json

CELL = {
    **{"experiment": "har", "dataset": "uci_har", "shared_set": "uci_har", "encoders": "scratch"},
    **{"partition": "mild", "devices": 3, "sweep": ""},
}
ACCURACY = {
    ("solo", "none"): 0.5,
    **{("cefi", rule): 0.6 for rule in ("max_softmax", "min_entropy", "min_energy")},
    ("cefi", "soft_vote"): 0.8,
    ("cefi", "oracle"): 0.9,
    ("cefi_plus", "ratio"): 0.7,
}
GAINS = [0, 0.02, 0.07]  # of cefi_plus, by seed


def write(folder, seeds=(0, 1, 2), gaps=(), name="walking", **changes):
    cell = CELL | changes
    common = {"macro_f1": 0, "training_bytes": 0, "query_bytes": 0, "evaluate_on": "test"}
    rows = [
        common
        | cell
        | {"seed": seed, "origin": origin, "method": method, "rule": rule}
        | {"accuracy": value + (origin - 1) / 100 + GAINS[seed] * (method == "cefi_plus")}
        for seed in seeds
        for (method, rule), value in ACCURACY.items()
        for origin in range(3)
    ]
    records.write_table(folder, "metrics", rows)
    records.write_table(
        folder, "label_counts", [cell | {"seed": 0, "device": 0, "class": name, "samples": 1}]
    )
    records.write_table(folder, "rounds", [])
    write_json(folder / "analyses.json", [])
    about = {"format": 1, "suite": "s", "titles": {"har": name}, "datasets": {}, "environments": []}
    gaps = [cell | {"seed": seed, "what": "scores", "job": "j"} for seed in gaps]
    write_json(folder / "provenance.json", about | {"missing": gaps})
    return folder


def row_of(table, first):
    return next(dict(zip(table.header, row, strict=True)) for row in table.rows if first in row[0])


def test_an_interval_is_over_seeds_and_not_over_origins(tmp_path):
    metrics = load([write(tmp_path)]).metrics
    found = paired(select(metrics, "cefi_plus"), select(metrics, "solo"))
    low, high = stats.ttest_1samp([0.2 + gain for gain in GAINS], 0).confidence_interval()
    assert (found.mean - found.half_width, found.mean + found.half_width) == pytest.approx(
        (low, high)
    )


def test_ours_the_papers_and_the_difference_stand_side_by_side(tmp_path):
    (table,) = experiment_tables.rules(load([write(tmp_path)]).metrics)
    ours, theirs, difference = list(row_of(table, "soft_vote").values())[1:]
    assert (ours, theirs[:5], difference) == ("0.800 ± 0.010", "0.774", "+0.026")


def test_the_best_rule_is_never_the_oracle_and_a_shortfall_is_listed(tmp_path):
    results = load([write(tmp_path)])
    assert row_of(summary_tables.headline(results), "UCI-HAR")["CE-FI best"] == "0.800"
    assert row_of(summary_tables.differences(results), "UCI-HAR")["cefi_plus falls short"] == "yes"


@pytest.mark.parametrize(
    ("changes", "claim", "verdicts"),
    [
        ({}, "Soft voting is best", ("held (1 of 1)", "not run")),
        ({"marks": "a subset"}, "Soft voting is best", ("not run", "held (1 of 1)")),
        ({"partition": "disjoint"}, "Selecting one device", ("not held (0 of 1)", "not run")),
        ({}, "Unified embeddings", ("not run", "not run")),
    ],
)
def test_claims_are_checked_and_a_marked_cell_is_no_reproduction(
    changes, claim, verdicts, tmp_path
):
    row = row_of(claims.claims(load([write(tmp_path, **changes)])), claim)
    assert (row["Reproduction"], row["Other cells"]) == verdicts


def test_a_missing_seed_is_marked_until_another_run_supplies_it(tmp_path):
    first, second = write(tmp_path / "a", (0, 1), gaps=[2]), write(tmp_path / "b", (2,))
    assert summary_tables.headline(load([first])).notes == ["[a] seed 2 is missing"]
    merged = summary_tables.headline(load([first, second]))
    assert merged == summary_tables.headline(load([write(tmp_path / "whole")])) and not merged.notes


def test_two_rows_with_one_key_are_an_error(tmp_path):
    with pytest.raises(CefiError, match="two rows of metrics have one key"):
        load([write(tmp_path / "a"), write(tmp_path / "b", (0,))])


def test_names_stay_text_and_the_latex_compiles(tmp_path):
    name = r"<b>|\input{x} $^_^$ & 50% #1 ~ [猫]"
    build_report([write(tmp_path / "in", name=name, dataset=name, marks=name)], tmp_path / "out")
    page = (tmp_path / "out/index.html").read_text()
    assert "&lt;b&gt;|\\input{x}" in page and "<b>" not in page
    assert r"\<b\>\|\\input" in (tmp_path / "out/tables/headline.md").read_text()
    if not shutil.which("pdflatex"):
        missing("needs pdflatex")
    compile_ = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(compile_, cwd=tmp_path / "out/tables", capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
