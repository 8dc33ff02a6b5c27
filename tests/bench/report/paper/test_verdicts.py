"""The verdicts on the paper, from made-up metrics."""

import subprocess
from dataclasses import replace

import pytest
from support.made_up_results import row_of, write

from cefi.bench.report.paper import code_age, scatter
from cefi.bench.report.paper.comparison import comparisons
from cefi.bench.report.paper.coverage import coverage
from cefi.bench.report.paper.findings import findings, findings_table
from cefi.bench.report.paper.tables import paper_tables
from cefi.bench.report.paper.verdict import by_table, verdict
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.latex import table_float
from cefi.bench.report.source import Source
from cefi.bench.results.reader import load

SOLO, SOFT, INPUTS = ("solo", "none"), ("cefi", "soft_vote"), ("input_sharing", "soft_vote")


@pytest.mark.parametrize(
    ("changes", "claim", "outcome"),
    [
        ({}, "Soft voting is best", "held"),
        ({"partition": "disjoint"}, "Selecting one device", "not held"),
        ({}, "Unified embeddings", "not run"),
        ({"seeds": [0]}, "On text and series", "undecided"),
        ({"accuracy": {SOLO: [0.79, 0.7, 0.79]}}, "On text and series", "undecided"),
        ({"counts": [9, 1]}, "On text and series", "not held"),
        ({"accuracy": {INPUTS: 0.82}}, "of Input-sharing", "held"),
        ({"accuracy": {INPUTS: 0.52}}, "of Input-sharing", "no test"),
    ],
)
def test_only_an_interval_decides_and_a_trivial_claim_is_no_test(changes, claim, outcome, tmp_path):
    row = row_of(findings_table(findings(load([write(tmp_path, **changes)]))), claim)
    assert row["Verdict"] == outcome
    if outcome != "not run":
        assert (row["Set-up"], row[outcome.capitalize()]) == ("the paper's", "1")


def test_a_marked_cell_is_no_reproduction(tmp_path):
    results = load([write(tmp_path, marks="local.precision=bf16")])
    row = row_of(findings_table(findings(results)), "Soft voting is best")
    assert (row["Set-up"], row["Verdict"]) == ("cheaper", "held")
    assert verdict(comparisons(results)).lead.endswith("but not in its set-up.")


@pytest.mark.parametrize(
    "changes",
    [
        {"marks": "partition.bad_peers=1"},
        {"marks": "local.lr=1"},
        {"shared_set": "made_up"},
        {"partition": "natural"},
        {"encoders": "mlp"},
    ],
)
def test_a_cell_that_the_paper_lacks_refutes_none_of_its_claims(changes, tmp_path):
    lost = write(tmp_path / "b", experiment="b", accuracy={SOLO: 0.95}, **changes)
    table = findings_table(findings(load([write(tmp_path / "a"), lost])))
    assert [str(row[2]) for row in table.rows if "On text and series" in row[0]] == ["held"]


def test_a_subset_does_not_vote(tmp_path):
    compared = comparisons(load([write(tmp_path, marks="uci_har subset of 100 + 50")]))
    assert verdict(compared).lead == "It cannot tell."
    assert row_of(by_table(compared), "II(c)")["Only on a subset"] == "4"


def dirichlet(folder, **changes):
    cell = {"dataset": "cifar10", "shared_set": "cifar10", "partition": "dirichlet_0.5"}
    return load([write(folder, **cell, encoders="unified", **changes)])


def test_a_gain_of_zero_never_counts_as_close(tmp_path):
    (one,) = comparisons(dirichlet(tmp_path, accuracy={SOLO: 0.6}))
    assert one.ours.mean == pytest.approx(0) and one.verdict != "close"
    assert replace(one, theirs=replace(one.theirs, value=0.026)).verdict == "no test"


def test_one_loss_refutes_a_claim_about_every_trial(tmp_path):
    for solo, outcome in [(0.3, "held"), ([0.3, 0.3, 0.61], "not held")]:
        found = findings(dirichlet(tmp_path, accuracy={SOLO: solo}))
        (every,) = (one for ones in found.values() for one in ones if one.evidence.is_universal)
        assert every.outcome == outcome


def test_each_published_number_is_plotted_and_the_misses_are_named(tmp_path):
    compared = comparisons(load([write(tmp_path)]))
    assert [one.quantity for one in compared if not one.is_miss] == ["soft_vote"]
    (plot,) = scatter.plot(compared, Canvas())
    points = [tuple(line.get_xydata()[0]) for line in plot.figure.axes[0].lines]
    assert len(points) == 4 and pytest.approx((0.774, 0.8)) in points
    said = verdict(compared)
    assert said.lead == "No, where it was tested."
    assert "We tested 4 of the paper's 150 numbers, and 1 of" in "".join(map(str, said.parts))


def test_of_two_cells_the_unmarked_one_is_compared_though_the_other_is_closer(tmp_path):
    close = write(tmp_path / "a", experiment="a", marks="a subset", accuracy={SOFT: 0.774})
    compared = comparisons(load([close, write(tmp_path / "b", accuracy={SOFT: 0.5})]))
    assert [one.ours.mean for one in compared if one.quantity == "soft_vote"] == [0.5]


def test_three_vits_stand_for_the_papers_before_unlike_encoders_with_fewer_marks(tmp_path):
    cell = {"dataset": "cifar10", "shared_set": "cifar10", "partition": "dirichlet_0.1"}
    folders = [
        write(tmp_path / name, experiment=name, encoders=name, marks=marks, **cell)
        for name, marks in (("stand_in", ""), ("stand_in_unified", "stand-in encoders"))
    ]
    (gain,) = comparisons(load(folders))
    assert gain.key["encoders"] == "stand_in_unified"


def test_the_papers_table_says_whose_each_number_is(tmp_path):
    (table,) = paper_tables(comparisons(load([write(tmp_path)]))).values()
    column = table.titles.index("UCI-HAR, Mild")
    soft = {str(row[1]): row[column].value for row in table.rows if row[0] == "Soft Voting"}
    assert soft == pytest.approx({"ours": 0.8, "the paper's": 0.774}, abs=5e-4)
    assert r"\caption{Our runs beside the paper's Table II(c)" in table_float(table)


def test_the_numbers_from_todays_code_are_counted_apart(tmp_path, monkeypatch):
    def committed(file):
        (tmp_path / "cefi" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cefi" / file).write_text(file)
        git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for words in (["init"], ["add", "cefi"], ["commit", "-m", file], ["rev-parse", "HEAD"]):
            said = subprocess.check_output([*git, *words], text=True, stderr=subprocess.DEVNULL)
        return said.strip()

    def said():
        return code_age.code_age(by_suite).parts[0]

    monkeypatch.setattr(code_age, "PACKAGE", tmp_path / "cefi")
    old, new = committed("methods/a.py"), committed("methods/b.py")
    committed("bench/report/c.py")
    by_suite = {
        name: comparisons(load([write(tmp_path / name, partition=name, commit=commit)]))
        for name, commit in (("skewed", old), ("mild", new))
    }
    assert said().startswith("Today's code made 4 of those 8, with 1 close. Of the others, we")
    assert f"from the suite skewed, run on commit {old[:7]} of " in said() and "mild" not in said()
    committed("models/d.py")
    assert said().startswith("Today's code made none of those 8.")
    monkeypatch.setattr(code_age, "PACKAGE", tmp_path / "installed/cefi")
    assert "cannot tell" in said()


def test_a_figures_row_names_the_panels_that_are_missing(tmp_path):
    def ran(dataset, **changes):
        cell = {"dataset": dataset, "shared_set": dataset, "experiment": dataset, "devices": 5}
        return write(tmp_path / dataset, name="More devices (Fig. 10)", **cell, **changes)

    results = load([ran("mnist"), ran("cifar10", marks="cifar10 subset of 100 + 50")])
    table = coverage({Source(results): comparisons(results)})
    assert row_of(table, "Fig. 10")["Missing"].split("; ") == [
        *("MNIST, 5 devices (Moderate, Skewed and Disjoint)", "MNIST, 10 devices"),
        *("Fashion-MNIST, 5 devices", "Fashion-MNIST, 10 devices"),
        *("CIFAR-10, 5 devices (only a subset ran)", "CIFAR-10, 10 devices"),
    ]
    assert row_of(table, "Fig. 11")["Missing"] == "all of it"
