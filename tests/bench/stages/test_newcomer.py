"""A held-out site, which joins without a model, and with few rows or none."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.runs import accuracy, jobs_of, run_here, run_jobs, suite

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.core.storage import read_arrays

SITES = np.repeat(["north", "south", "west"], 120)
ALONE = {"alone": {"method": "cefi_auto", "settings": {"auto": {"alone": True}}}}


def clinics(split, site="clinic", **experiment):
    rng = np.random.default_rng(0)
    is_ill = rng.random(len(SITES)) < 0.5
    columns = {"dose": rng.normal(4 * is_ill), "height": rng.normal(size=len(SITES))}
    pd.DataFrame({**columns, "clinic": SITES, "label": is_ill}).to_csv("sites.csv", index=False)
    usual = {"dataset": "mine", "partition": "natural", "encoders": "logistic_regression"}
    usual["methods"] = ["solo", "cefi_auto"]
    top = {"datasets": {"mine": {"path": "sites.csv", "site": site}}}
    return suite({"split": split}, top, **usual | experiment)


def rows_by_site(split):
    config = clinics(split)
    (job,) = jobs_of(config, "split")
    run_jobs(load_plan(config), job.lineage(set()))
    groups = read_arrays(Path(job.parents[0].folder, "arrays.npz"))["groups"]
    parts = read_arrays(Path(job.folder, "arrays.npz")).items()
    return {(part, k): set(rows[groups[rows] == k]) for part, rows in parts for k in range(3)}


def test_only_the_held_out_sites_training_rows_change(workdir):
    usual = rows_by_site({})
    none, few, more = (rows_by_site({"held_out_site": 1, "newcomer_rows": n}) for n in (0, 5, 20))
    assert none == usual | {("shared", 1): set(), ("private", 1): set()}
    assert few | {("private", 1): set()} == none and len(few["private", 1]) == 5
    assert few["private", 1] < more["private", 1] < usual["private", 1]


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_a_newcomer_with_a_table_is_scored_alone_and_gains(workdir):
    split = {"held_out_site": 0, "newcomer_rows": [0, 6]}
    metrics = run_here(clinics(split, variants=ALONE, shared_set=["mine", "made_up"]))
    assert set(metrics["site"]) == {"north"} and set(metrics["n_private"]) == {0, 6}
    for _, rows in metrics.groupby(["shared_set", "n_private"]):
        assert accuracy(rows, "solo") < 0.65 and accuracy(rows, "cefi_auto") > 0.85
    assert accuracy(metrics, "cefi_auto", ablation="alone", n_private=0) < 0.65
    build_report([Path("results/test")], Path("out"))
    assert "site 0 is held out" in Path("out/index.html").read_text()


def test_a_newcomer_with_a_frozen_encoder_gains(workdir):
    rng = np.random.default_rng(0)
    for site in ("ink", "oil", "photo"):
        for name, colour in (("red", [180, 60, 60]), ("blue", [60, 60, 180])):
            (folder := Path("images", site, name)).mkdir(parents=True)
            for number in range(30):
                pixels = rng.normal(colour, 10, (8, 8, 3)).astype(np.uint8)
                Image.fromarray(pixels).save(folder / f"{number}.png")
    config = clinics(
        {"held_out_site": 2, "newcomer_rows": [0, 4]},
        encoders="random",
        methods=["solo", "cefi_auto", "centralised"],
    )
    metrics = run_here(config | {"datasets": {"mine": {"path": "images"}}})
    assert set(metrics["site"]) == {"photo"}
    for _, rows in metrics.groupby("n_private"):
        assert accuracy(rows, "solo") == 0.5
        assert min(accuracy(rows, "cefi_auto"), accuracy(rows, "centralised")) > 0.9


@pytest.mark.parametrize(
    ("split", "changes", "message"),
    [
        ({"newcomer_rows": 5}, {}, "needs a split.held_out_site"),
        ({"held_out_site": 3}, {}, "from 0 to 2, not 3"),
        ({"held_out_site": 3}, {"devices": 4}, "from 0 to 2, not 3"),
        ({"held_out_site": 0}, {"devices": 2}, "Set `devices` to 3"),
        ({"held_out_site": 0}, {"site": None}, "needs a data set with sites"),
        ({"held_out_site": 0}, {"partition": "mild"}, "needs the partition 'natural'"),
        ({"held_out_site": 0}, {"encoders": "mlp"}, "trains no network"),
        ({"held_out_site": 0}, {"methods": ["cefi"]}, "cannot run cefi"),
        ({"held_out_site": 0}, {"analyses": "traffic"}, "takes no analysis"),
    ],
)
def test_what_a_newcomer_cannot_do_is_named(split, changes, message, workdir):
    with pytest.raises(CefiError, match=message):
        run_here(clinics(split, **changes))
