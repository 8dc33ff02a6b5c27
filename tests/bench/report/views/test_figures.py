"""What a figure must carry to stand in a paper."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2xyz, xyz2lab
from support.made_up_results import write

from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.views import experiment_plots
from cefi.bench.results.reader import load
from cefi.methods.catalogue import SPECS

# On linear RGB, at full severity: Machado, Oliveira and Fernandes (2009).
SIGHTS = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("sight", SIGHTS)
def test_any_two_methods_differ_in_colour(sight):
    primaries = rgb2xyz(np.eye(3))
    linear = rgb2xyz([to_rgb(spec.colour) for spec in SPECS.values()]) @ np.linalg.inv(primaries)
    seen = xyz2lab((linear @ np.transpose(SIGHTS[sight])).clip(0, 1) @ primaries)
    assert min(deltaE_ciede2000(a, b) for a, b in combinations(seen, 2)) > 10


def test_bars_name_their_rules_and_markers_and_the_file_keeps_the_marks(tmp_path):
    (plot,) = experiment_plots.bars(load([write(tmp_path, marks="a subset")]).metrics, Canvas())
    entries = [text.get_text() for text in plot.figure.legends[0].texts]
    assert {"CE-FI (Min Energy)", "CE-FI (Soft Voting)", "origin 2"} <= set(entries)
    whisker = plot.figure.axes[0].collections[-1].get_segments()[0][:, 1]
    assert whisker == pytest.approx(
        [0.73 - 0.0896, 0.73 + 0.0896], abs=1e-4
    )  # t = 4.303, error 0.0208
    plot.write(tmp_path)
    assert Image.open(tmp_path / "accuracy.png").info["Description"].endswith("Marks: a subset.")
