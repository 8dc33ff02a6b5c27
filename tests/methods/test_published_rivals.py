"""The table of docs/rivals.md, against the figures that it is made of."""

import numpy as np
import pandas as pd
import pytest
from support.runs import ROOT

from cefi.bench.results.reader import load

FOLDER = ROOT / "results/rivals"
THEIRS = pd.read_csv(FOLDER / "htfllib.csv")
PAGE = (ROOT / "docs/rivals.md").read_text()


def ours(method, variant=""):
    """The accuracy on the clients' own test rows, all taken together."""
    rows = load([FOLDER]).metrics.fillna({"ablation": ""})
    rows = rows[(rows["method"] == method) & (rows["ablation"] == variant)]
    sizes = THEIRS.groupby("client")["test_rows"].first()
    return np.average(rows["site_accuracy"], weights=sizes[rows["origin"]])


@pytest.mark.parametrize(
    ("name", "method", "matched"),
    [
        ("Local", "solo", ""),
        ("FedProto", "fed_proto", "matched_proto"),
        ("FedGH", "fed_gh", "matched_gh"),
        ("FedTGP", "fed_tgp", "matched_tgp"),
    ],
)
def test_the_page_gives_the_published_figures_and_ours_are_near_theirs(name, method, matched):
    sums = THEIRS[THEIRS["method"] == name].groupby("round")[["correct", "test_rows"]].sum()
    by_round = sums["correct"] / sums["test_rows"]
    best, *own = by_round.max(), ours(method, matched), ours(method)
    figures = " | ".join(f"{figure:.3f}" for figure in (best, by_round.iloc[-1], *own))
    assert f"| {name} | `{method}` | {figures} |" in PAGE
    assert own == pytest.approx([best, best], abs=0.02)


def test_the_page_gives_the_defaults_figure():
    assert f"| `cefi_auto` | | | | {ours('cefi_auto'):.3f} |" in PAGE
