"""The closing advice to each real site, from made-up metrics."""

import pandas as pd
import pytest
from support.made_up_results import row_of, write

from cefi.bench.report.choices import Choices
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.views.joining import joining
from cefi.bench.report.views.terminal import summary
from cefi.bench.results.reader import load

METHODS = ("solo", "cefi_auto", "analytic")
ALIKE = {
    **{"accuracy": 0.8, "site_accuracy": 0.8, "guess_accuracy": 0.578, "site_guess_accuracy": 0.6},
    **{"log_loss": 0.4, "site_log_loss": 0.4, "guess_log_loss": 0.5, "site_guess_log_loss": 0.5},
    **{"auc": 0.7, "site_auc": 0.7, "site_evenness": 0.9},
}
RARE = {"site_evenness": 0.1}
RIVAL = "under Analytic head (analytic)"


def results_of(folder, changes, seeds=(0, 1, 2), counts=(1, 1)):
    """A change is one value for all the methods, or one for each of `METHODS`."""
    ran = {(method, "none"): 0 for method in METHODS}
    write(folder, seeds, accuracy=ran, counts=counts, partition="natural")
    metrics = pd.read_csv(folder / "metrics.csv").query("method in @METHODS")
    for column, values in (ALIKE | changes).items():
        each = values if isinstance(values, tuple) else [values] * len(METHODS)
        metrics[column] = metrics["method"].map(dict(zip(METHODS, each, strict=True)))
    metrics["site"] = metrics["origin"].map({0: "east", 1: "north", 2: "west"})
    metrics.to_csv(folder / "metrics.csv", index=False)
    return load([folder])


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({}, "No gain is shown."),
        ({"site_accuracy": (0.8, 0.85, 0.9)}, "Yes: it gains on its own rows."),
        ({"site_accuracy": (0.8, 0.7, 0.8)}, "No: it loses on its own rows."),
        ({"site_accuracy": (0.4, 0.5, 0.4)}, "No: it gains, but does no better than guessing."),
        ({"site_accuracy": (0.8, 0.7, 0.858)}, f"Yes, but {RIVAL}. It gains 0.058 ± 0.000 on own"),
        ({"accuracy": (0.5, 0.7, 0.9)}, "Yes, if it meets rows like the other sites'."),
        ({"accuracy": (0.5, 0.5, 0.9)}, f"sites', but {RIVAL}. It gains 0.400 ± 0.000 on all"),
        ({"accuracy": (0.5, 0.5, 0.9), "site_accuracy": (0.8, 0.8, 0.7)}, "but loses 0.100"),
        ({"site_log_loss": (0.4, 0.3, 0.4)}, "No gain is shown."),
        (RARE | {"site_log_loss": (0.4, 0.3, 0.4)}, "Yes: it gains on its own rows."),
        (RARE | {"site_log_loss": (0.9, 0.6, 0.9)}, "no better than guessing"),
        (RARE | {"site_log_loss": (0.4, 0.45, 0.4), "site_accuracy": (0.8, 0.9, 0.8)}, "it loses"),
        (RARE | {"site_log_loss": None, "site_accuracy": (0.8, 0.9, 0.8)}, "Yes: it gains"),
    ],
)
def test_the_advice_follows_the_right_measure_and_names_a_rival(changes, advice, tmp_path):
    table = joining(results_of(tmp_path, changes), MethodNames())
    assert advice in row_of(table, "east")["Advice"]


def test_one_seed_gives_no_advice(tmp_path):
    results = results_of(tmp_path, {"site_accuracy": (0.7, 0.9, 0.9)}, seeds=[0])
    assert row_of(joining(results, MethodNames()), "east")["Advice"] == "One seed cannot tell."


def test_the_test_rows_sampling_widens_the_interval_of_a_log_loss(tmp_path):
    folds = (" ".join(["0.4"] * 10), "0 0 0 0 0 0 0 0 0 3", " ".join(["0.4"] * 10))
    changes = RARE | {"site_log_loss": (0.4, 0.3, 0.4), "site_loss_folds": folds}
    row = row_of(joining(results_of(tmp_path, changes), MethodNames()), "east")
    assert (row["Gain"], row["Advice"]) == ("+0.100 ± 0.679", "No gain is shown.")


def test_the_terminal_sets_each_score_beside_guessing(tmp_path):
    results = results_of(tmp_path, {"log_loss": (0.4, 0.3, 0.4)}, counts=(19, 1))
    said = " ".join(summary(results, Choices(), MethodNames()).split())
    assert "Guessing the commonest class 0.578" in said
    assert (
        "east: Yes, if it meets rows like the other sites'. "
        "Own rows: accuracy 0.800 alone, 0.800 together (gain 0.000 ± 0.000), 0.600 by guessing. "
        "All rows: log loss 0.400 alone, 0.300 together (gain +0.100 ± 0.000), 0.500 by guessing; "
        "AUC 0.700 alone, 0.700 together."
    ) in said
