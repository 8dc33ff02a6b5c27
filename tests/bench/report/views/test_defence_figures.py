"""The report's part on attacks and defences, from made-up records."""

import pandas as pd
import pytest

from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.paper import statements
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.printed import written
from cefi.bench.report.views import defences, experiment_plots, sweeps

CELL = {
    **{"experiment": "e", "dataset": "mnist", "shared_set": "mnist", "encoders": "scratch"},
    **{"partition": "mild", "devices": 3, "seed": 0, "origin": 0, "method": "cefi_strict"},
    **{"rule": "calibrated", "training_bytes": 10, "ablation": "", "sweep": "", "answers": None},
    **{"commit": "", "folds": ""},
}
# Bits: accuracy, and the better attack's SSIM. The mean image has 0.2.
FOUND = {32: (0.9, 0.6), 8: (0.9, 0.5), 2: (0.89, 0.3), 1: (0.8, 0.25)}


def records(as_sweep):
    metrics, privacy = [], []
    for bits, (accuracy, ssim) in FOUND.items():
        row = CELL | {"marks": f"defence.bits={bits}" if bits < 32 else ""}
        if as_sweep:
            row["sweep"] = f"defence.bits={bits}"
        elif bits < 32:
            row["ablation"] = f"bits={bits}"
        metrics.append(row | {"accuracy": accuracy, "query_bytes": 8 * bits})
        for attack, value in {"class_mean": 0.9, "nearest": 0.1, "ridge": ssim}.items():
            scored = {"goal": "reconstruction", "metric": "ssim", "baseline": 0.2, "value": value}
            privacy.append(row | scored | {"attack": attack, "answers": float("nan")})
    return pd.DataFrame(metrics), pd.DataFrame(privacy)


@pytest.mark.parametrize("as_sweep", [False, True])
def test_a_defences_strengths_make_one_curve_and_only_a_cheap_halving_counts(as_sweep):
    (leakage,) = defences.against_leakage(*records(as_sweep), Canvas())
    (sent,) = defences.against_bytes(*records(as_sweep), Canvas())
    (table,) = defences.prices(*records(as_sweep), MethodNames())
    for plot, xs in ((leakage, [0.6, 0.5, 0.3, 0.25]), (sent, [256, 64, 16, 8])):
        (axes,) = plot.figure.axes
        assert [*axes.lines[0].get_xdata()] == xs
        assert [*axes.lines[0].get_ydata()] == [0.9, 0.9, 0.89, 0.8]
    assert [list(map(written, row[-2:])) for row in table.rows] == [
        ["0.600", ""],
        ["0.500 (leaves 75%)", "none"],
        ["0.300 (leaves 25%)", "SSIM of rebuilt queries"],
        ["0.250 (leaves 12%)", "none"],
    ]


def test_labels_of_strengths_that_score_alike_do_not_cover_each_other():
    metrics, privacy = records(as_sweep=False)
    metrics["accuracy"], privacy["value"] = 0.9, 0.5
    labels = defences.against_leakage(metrics, privacy, Canvas())[0].figure.axes[0].texts
    boxes = [label.get_window_extent() for label in labels if label.get_visible()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]


def test_solo_is_a_line_across_the_sizes_of_a_shared_set_that_it_never_reads():
    rows = [
        CELL | {"sweep": f"split.shared_limit={limit}", "marks": "", "accuracy": 0.5} | own
        for limit, size in ((64, 64), (None, 288))
        for own in ({"n_shared": size}, {"method": "solo", "rule": "none", "n_shared": 288})
    ]
    (plot,) = sweeps.against_number(pd.DataFrame(rows), Canvas())
    assert [[*line.get_xdata()] for line in plot.figure.axes[0].lines] == [[64, 288]] * 2


def test_any_swept_number_is_a_curve_and_a_swept_word_is_not():
    def rows(key, values):
        found = [{"sweep": f"{key}={v}", "accuracy": a, "marks": ""} for v, a in values.items()]
        return pd.DataFrame([CELL | row for row in found])

    numbers = rows("privacy.epsilon", {None: 0.9, 4.0: 0.8, 0.5: 0.7})
    (plot,) = sweeps.against_number(numbers, Canvas())
    (axes,) = plot.figure.axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["0.5", "4", "none"]
    assert [*axes.lines[0].get_ydata()] == [0.7, 0.8, 0.9]
    words = rows("fed_et.optimiser", {"adam": 0.9, "sgd": 0.8})
    assert not experiment_plots.bars(numbers, Canvas()) and experiment_plots.bars(words, Canvas())
    assert not sweeps.against_number(words, Canvas())


@pytest.mark.parametrize(("ssim", "held"), [(0.125, True), (0.16, False)])
def test_embeddings_reveal_little_only_if_the_attack_is_no_better_than_the_mean(ssim, held):
    (judge,) = (
        check for kind, check in statements.ON_ANALYSES.values() if kind == "reconstruction"
    )
    scores = {
        "mean_image": {"rmse": 0.24, "ssim": 0.12},
        "contrastive": {"rmse": 0.24, "ssim": ssim},
    }
    assert (judge([{"attacks": scores}]).margins[0] > 0) is held
