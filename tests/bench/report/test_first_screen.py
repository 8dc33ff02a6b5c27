"""The verdicts on the paper and the advice, from made-up metrics."""

from dataclasses import replace

import pytest
from support.made_up_results import row_of, write

from cefi.bench.report import paper_verdict, reproduction, verdicts
from cefi.bench.report.method_table import method_table
from cefi.bench.report.suites import Source
from cefi.bench.report.table import Best
from cefi.bench.results.reader import load

SOLO, SOFT, INPUTS = ("solo", "none"), ("cefi", "soft_vote"), ("input_sharing", "soft_vote")


@pytest.mark.parametrize(
    ("changes", "claim", "outcome"),
    [
        ({}, "Soft voting is best", "held (1 cell)"),
        ({"partition": "disjoint"}, "Selecting one device", "not held (1 cell)"),
        ({}, "Unified embeddings", "not run"),
        ({"seeds": [0]}, "On text and series", "undecided (1 cell)"),
        ({"accuracy": {SOLO: [0.79, 0.7, 0.79]}}, "On text and series", "undecided (1 cell)"),
        ({"counts": [9, 1]}, "On text and series", "not held (1 cell)"),
        ({"accuracy": {INPUTS: 0.82}}, "of Input-sharing", "held (1 cell)"),
        ({"accuracy": {INPUTS: 0.52}}, "of Input-sharing", "no test (1 cell)"),
    ],
)
def test_only_an_interval_decides_and_a_trivial_claim_is_no_test(changes, claim, outcome, tmp_path):
    table = verdicts.claims(verdicts.findings(load([write(tmp_path, **changes)])))
    assert row_of(table, claim)["Reproduction"] == outcome


def test_a_marked_cell_is_no_reproduction(tmp_path):
    results = load([write(tmp_path, marks="local.lr=1")])
    row = row_of(verdicts.claims(verdicts.findings(results)), "Soft voting is best")
    assert (row["Reproduction"], row["Other cells"]) == ("not run", "held (1 cell)")
    assert paper_verdict.verdict([Source(results)])[0].endswith("but not in its set-up.")


def test_a_subset_does_not_vote(tmp_path):
    sources = [Source(load([write(tmp_path, marks="a subset of 100 + 50 samples")]))]
    assert paper_verdict.verdict(sources)[0] == "It cannot tell."
    assert "4 only on a subset" in [*row_of(paper_verdict.by_table(sources), "II(c)").values()][-1]


def dirichlet(folder, **changes):
    cell = {"dataset": "cifar10", "shared_set": "cifar10", "partition": "dirichlet_0.5"}
    return load([write(folder, **cell, encoders="unified", **changes)])


def test_a_gain_of_zero_never_counts_as_close(tmp_path):
    (one,) = reproduction.comparisons(dirichlet(tmp_path, accuracy={SOLO: 0.6}))
    assert one.ours.mean == pytest.approx(0) and one.verdict != "close"
    assert replace(one, theirs=replace(one.theirs, value=0.026)).verdict == "no test"


def test_one_loss_refutes_a_claim_about_every_trial(tmp_path):
    for solo, outcome in [(0.3, "held"), ([0.3, 0.3, 0.61], "not held")]:
        found = verdicts.findings(dirichlet(tmp_path, accuracy={SOLO: solo}))
        (every,) = (one for ones in found.values() for one in ones if one.evidence.is_universal)
        assert every.outcome == outcome


def test_each_published_number_is_plotted_and_the_misses_are_named(tmp_path):
    source = Source(load([write(tmp_path)]))
    compared = source.compared
    assert [one.quantity for one in compared if not one.is_miss] == ["soft_vote"]
    (plot,) = reproduction.plot(compared)
    points = [tuple(line.get_xydata()[0]) for line in plot.figure.axes[0].lines]
    assert len(points) == 4 and pytest.approx((0.774, 0.8)) in points
    word, rest = paper_verdict.verdict([source])
    assert word == "No, where it was tested." and "4 were tested, and we are close to 1" in rest


def test_of_two_cells_the_unmarked_one_is_compared_though_the_other_is_closer(tmp_path):
    close = write(tmp_path / "a", experiment="a", marks="a subset", accuracy={SOFT: 0.774})
    compared = reproduction.comparisons(load([close, write(tmp_path / "b", accuracy={SOFT: 0.5})]))
    assert [one.ours.mean for one in compared if one.quantity == "soft_vote"] == [0.5]


def scores(*folders):
    return {row[0]: row[1] for row in method_table([Source(load(folders))]).rows}


def test_a_rival_that_wins_is_bold_and_a_method_that_shares_inputs_is_left_out(tmp_path):
    others = {("analytic", "ratio"): 0.85, ("centralised", "none"): 0.95, INPUTS: 0.9}
    found = scores(write(tmp_path, accuracy=others))
    assert [method for method, cell in found.items() if isinstance(cell, Best)] == ["Analytic head"]
    assert list(found.values()) == ["0.500", "0.800", "0.730", "0.850"]


@pytest.mark.parametrize(("seeds", "tied"), [((0, 1, 2), 2), ((0,), 0)])
def test_a_lead_inside_its_interval_is_a_tie_and_one_seed_decides_nothing(seeds, tied, tmp_path):
    close = {("analytic", "ratio"): [0.83, 0.79, 0.81], ("cefi_plus", "ratio"): 0.5}
    found = scores(write(tmp_path, seeds, accuracy=close))
    assert sum(cell.endswith("=") for cell in found.values()) == tied
    assert not any(isinstance(cell, Best) for cell in found.values())


def test_methods_are_compared_only_in_the_cells_that_ran_them_all(tmp_path):
    easy = {SOLO: 0.9, SOFT: 0.97, ("analytic", "ratio"): 0.96}
    found = scores(write(tmp_path / "a"), write(tmp_path / "b", partition="skewed", accuracy=easy))
    assert (found["Solo"], found["CE-FI"], found["Analytic head"]) == ("0.900", "0.970", "0.960")
