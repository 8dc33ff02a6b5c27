"""The verdicts on the paper and the advice, from made-up metrics."""

import pytest
from support.made_up_results import row_of, write

from cefi.bench.report import advice, answers, reproduction, verdicts
from cefi.bench.report.results import load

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
    results = load([write(tmp_path, marks="a subset")])
    row = row_of(verdicts.claims(verdicts.findings(results)), "Soft voting is best")
    assert (row["Reproduction"], row["Other cells"]) == ("not run", "held (1 cell)")
    first = answers.reproduces(reproduction.comparisons(results), {})[0]
    assert first.word.endswith("but not in its set-up.")


def test_each_published_number_is_plotted_and_the_misses_are_named(tmp_path):
    compared = reproduction.comparisons(load([write(tmp_path)]))
    assert [one.quantity for one in compared if not one.is_miss] == ["soft_vote"]
    (plot,) = reproduction.plot(compared)
    points = [tuple(line.get_xydata()[0]) for line in plot.figure.axes[0].lines]
    assert len(points) == 4 and pytest.approx((0.774, 0.8)) in points
    verdict, misses = answers.reproduces(compared, {})
    assert verdict.word == "No." and "1 of the 4" in verdict.rest
    assert misses.rest.startswith("The misses are 3 in UCI-HAR, Mild (−0.")


def test_of_two_cells_the_unmarked_one_is_compared_though_the_other_is_closer(tmp_path):
    close = write(tmp_path / "a", experiment="a", marks="a subset", accuracy={SOFT: 0.774})
    compared = reproduction.comparisons(load([close, write(tmp_path / "b", accuracy={SOFT: 0.5})]))
    assert [one.ours.mean for one in compared if one.quantity == "soft_vote"] == [0.5]


def test_a_rival_that_wins_is_advised_and_a_method_that_shares_inputs_is_not(tmp_path):
    scores = {("analytic", "ratio"): 0.85, ("centralised", "none"): 0.95, INPUTS: 0.9}
    anything, no_labels = advice.advice(load([write(tmp_path, accuracy=scores)]))
    assert (anything.method, no_labels.method) == ("analytic", "cefi")
    assert answers.which_method([anything])[0].rest == (
        "0.050 above CE-FI in 1 cell; 0.350 above Solo."
    )


def test_methods_are_compared_only_in_the_cells_that_ran_both(tmp_path):
    easy = {SOLO: 0.9, SOFT: 0.97, ("analytic", "ratio"): 0.96}
    folders = [write(tmp_path / "a"), write(tmp_path / "b", partition="skewed", accuracy=easy)]
    (found,) = advice.advice(load(folders))
    assert (found.method, found.leads[0].rival) == ("cefi", "analytic")
    assert found.leads[0].gaps == pytest.approx([0.01])
