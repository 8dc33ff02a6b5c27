"""The manual's table of attacks on the default holds the published run's figures."""

import pytest
from support.runs import ROOT

from cefi.bench.results.reader import read_table

FOLDER, LINEAR = ROOT / "results/privacy", "logistic_regression"
# By the row's name: the experiments of its attacks and of its accuracy, and the members' models.
ROWS = {
    "Class means, digits": ("default_means", "cost_means", LINEAR),
    "Without data, a linear model, digits": (
        *("default_without_data", "cost_means"),
        f"{LINEAR}_without_data",
    ),
    "Without data, a forest, digits": (
        *("default_without_data", "cost_means"),
        "random_forest_without_data",
    ),
    "Sparse text, IMDB subset": ("default_text", "cost_text", LINEAR),
    "Made-up rows, digits": ("default_made_up", "cost_made_up", LINEAR),
    "Made-up rows, four hospitals": ("default_made_up_heart", "cost_made_up_heart", LINEAR),
}


def rows_of(table, experiment, encoders):
    rows = read_table(FOLDER, table)
    return rows[(rows["experiment"] == experiment) & (rows["encoders"] == encoders)]


def lines_for(name):
    attacked, scored, encoders = ROWS[name]
    found = rows_of("privacy", attacked, encoders).query("metric == 'tpr_at_1%'")
    shares = [
        f"{row.value:.1%} ({row.low:.1%} to {row.high:.1%})"
        for row in found.query("ablation == ''").itertuples()
    ]
    without_noise = found.query("ablation == 'no_noise'")["value"].max()
    means = rows_of("metrics", scored, encoders).groupby(["method", "ablation"])["accuracy"].mean()
    solo, noisy, exact = means["solo", ""], means["cefi_auto", ""], means["cefi_auto", "no_noise"]
    return (
        f"| {name} | {' | '.join(shares)} | {without_noise:.1%} |",
        f"| {name} | {solo:.3f} | {noisy:.3f} | {exact:.3f} | {exact - noisy:.3f} |",
    )


@pytest.mark.parametrize("name", ROWS)
def test_the_manuals_figures_are_the_runs(name):
    assert set(lines_for(name)) <= set((ROOT / "docs/privacy.md").read_text().splitlines())
