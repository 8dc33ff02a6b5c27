"""Real sites: a table's column of them, the published sets that have them, and their scores."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from support.runs import accuracy, jobs_of, run_here, run_jobs, suite

from cefi import CefiError, Dataset
from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.cli import main
from cefi.core.storage import read_arrays
from cefi.data import uci_har
from cefi.data.heart import read_heart
from cefi.data.own import read_own
from cefi.data.sensors import read_gas_drift, read_landmine
from cefi.data.sources import HOSPITALS
from cefi.data.spec import DatasetSpec

SITES = np.repeat(["north", "south", "west"], [150, 100, 50])


def write_table(sites=SITES):
    """Each site has its own offset in a column, and its own share of the ill."""
    rng, place = np.random.default_rng(0), np.unique(SITES, return_inverse=True)[1]
    is_ill = rng.random(len(SITES)) < np.array([0.15, 0.5, 0.85])[place]
    columns = {"dose": 900 + 50 * (rng.normal(size=len(SITES)) + 1.5 * is_ill)}
    columns["height"] = rng.normal(place, 2)
    pd.DataFrame({**columns, "clinic": sites, "label": is_ill}).to_csv("sites.csv", index=False)
    return Path("sites.csv")


def read(sites, **options):
    return read_own(write_table(sites), DatasetSpec(path="x", **{"site": "Clinic", **options}))


def test_the_site_is_no_feature_and_a_slip_makes_no_new_one(workdir):
    data = read([" North", *SITES[1:]])
    assert (data.site_names, data.inputs.shape[1]) == (["north", "south", "west"], 2)
    assert np.bincount(data.groups).tolist() == [150, 100, 50] and data.columns["clinic"] == "site"


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        (["one"] * 296 + ["two"] * 4, {}, "sites of 5 labelled samples or more, and there are 1"),
        (["one"] * 300, {}, "must name 2 to 1,000 sites, not 1"),
        (SITES, {"site": "label"}, "cannot be the site"),
    ],
)
def test_bad_sites_are_named(sites, options, message, workdir):
    with pytest.raises(CefiError, match=message):
        read(sites, **options)


def test_the_flag_gives_each_site_a_device(workdir, capsys):
    assert main(["inspect", "--data", str(write_table()), "--site", "clinic", "--json"]) == 0
    held = json.loads(capsys.readouterr().out)["devices"]["natural"]
    assert [sum(own.values()) for own in held] == pytest.approx([96, 64, 32], abs=1)


def own_suite(**experiment):
    top = {"datasets": {"clinics": {"path": str(write_table()), "site": "clinic"}}}
    return suite(top=top, dataset="clinics", partition="natural", **experiment)


def test_each_origin_is_scored_on_its_own_sites_test_rows(workdir):
    metrics = run_here(own_suite(methods=["solo", "cefi_moments"]))
    saved = read_arrays(next(Path("results/test/predictions").iterdir()))
    for row in metrics.itertuples():
        right = saved[f"{row.method}/none"][row.origin] == saved["labels"]
        is_own = SITES[saved["rows"]] == np.unique(SITES)[row.origin]
        assert row.site_accuracy == pytest.approx(right[is_own].mean(), abs=1e-5)
    assert accuracy(metrics, "cefi_moments") > accuracy(metrics, "solo")
    own = metrics.groupby("method")[["site_accuracy", "site_accuracy_own_mix"]].mean()
    assert own.loc["solo"].nunique() == 1 and own.loc["cefi_moments"].diff().iloc[1] > 0
    assert "subset" not in metrics["marks"][0]  # it is not the published set of that name
    build_report([Path("results/test")], Path("out"))
    assert f"{own.iloc[0, 1]:.3f}" in Path("out/tables/one-sites.md").read_text()


def test_each_site_is_told_whether_to_join(workdir):
    run_here(own_suite(methods=["solo", "cefi_auto"], seed=[0, 1]))
    build_report([Path("results/test")], Path("out"))
    said = Path("out/headline.txt").read_text()
    assert re.findall(r"(?m)^(\w+): (?:Yes|No|Only)", said) == ["north", "south", "west"]
    assert said.count("guessing") >= 6 and "Guessing the commonest class" in said
    assert max(map(len, said.splitlines())) <= 80


def test_with_a_made_up_shared_set_no_real_row_is_shared(workdir):
    config = own_suite(methods=["solo", "cefi_moments"], shared_set="made_up")
    metrics = run_here(config)
    (made,), (real,) = (
        [read_arrays(Path(job.folder, "arrays.npz"))["inputs"] for job in jobs_of(config, stage)]
        for stage in ("make_up", "dataset")
    )
    assert len(made) > 100 and not (made[:, None] == real).all(axis=2).any()
    assert accuracy(metrics, "cefi_moments") > accuracy(metrics, "solo")


def test_fewer_devices_than_sites_are_marked_and_more_are_refused(workdir):
    metrics = run_here(own_suite(methods="solo", devices=2, evaluate_on="dev"))
    assert "3 sites on 2 devices" in metrics["marks"][0] and metrics["site_accuracy"].notna().all()
    with pytest.raises(CefiError, match="Set `devices` to 3"):
        run_here(own_suite(methods="solo", devices=4))


def test_a_published_set_has_a_device_for_each_site_or_no_sites():
    for dataset, devices in {"heart": 4, "uci_har": 21, "uci_har_subjects": 30}.items():
        plan = load_plan(suite(dataset=dataset, partition="natural", methods="solo"))
        assert plan.cells[0].cell.devices == devices
    with pytest.raises(CefiError, match="needs sites, which digits does not have"):
        load_plan(suite(partition="natural"))


def test_the_heart_files_missing_values_and_categories(tmp_path):
    lines = ["50,1,4,120,0,?,1,140,0,.5,?,?,7,3", "60.0,0.0,1.0,0,200,0,0,150,1,0,2,0,3,0"] * 3
    files = [tmp_path / f"processed.{hospital}.data" for hospital in HOSPITALS]
    for file in files:
        file.write_text("\r\n".join(lines) + "\r\n")
    data, nan = read_heart(files), np.nan
    first = [50, 1, 0, 0, 0, 1, 120, nan, nan, 0, 1, 0, 140, 0, 0.5, nan, nan, nan, nan, 0, 0, 1]
    np.testing.assert_array_equal(data.inputs[0], first)
    assert data.labels[:2].tolist() == [1, 0] and np.isnan(data.inputs[1, 6])
    assert np.bincount(data.groups[data.is_test]).tolist() == [2] * 4
    files[1].write_text("50,1,4\n")
    with pytest.raises(CefiError, match=r"hungarian\.data is damaged: each line must have 14"):
        read_heart(files)


@pytest.mark.parametrize(("start", "end"), [("{}", "\n"), ("{};50.00", " \r\n")])
def test_both_releases_of_the_gas_files_and_a_missing_batch(start, end, tmp_path):
    values = " ".join(f"{k}:{k * 1000.5}" for k in range(1, 129))
    files = [tmp_path / f"batch{number}.dat" for number in (2, 10)]
    for file in files:
        file.write_text("".join(f"{start.format(gas)} {values}{end}" for gas in [1, 6] * 3))
    data = read_gas_drift(files)
    assert data.site_names == ["batch 2", "batch 10"] and "batch1.dat" in data.notes[0]
    assert data.labels[:2].tolist() == [0, 5] and data.inputs[0, -1] == 128 * 1000.5
    assert np.bincount(data.groups[data.is_test]).tolist() == [2, 2]
    files[0].write_text("1 1:0.5\n")
    with pytest.raises(CefiError, match=r"batch2\.dat is damaged.*128 values"):
        read_gas_drift(files)


def test_each_minefield_is_a_site(tmp_path):
    cells = {name: np.empty((1, 2), object) for name in ("feature", "label")}
    for field, rows in enumerate([6, 12]):
        cells["feature"][0, field] = np.full((rows, 9), field + 0.5)
        cells["label"][0, field] = np.arange(rows)[:, None] % 2
    savemat(file := tmp_path / "LandmineData.mat", cells)
    data = read_landmine([file])
    assert (data.inputs[:, 0] == data.groups + 0.5).all() and data.labels.sum() == 9
    file.write_bytes(b"")
    with pytest.raises(CefiError, match="damaged"):
        read_landmine([file])


def test_no_test_window_of_a_subject_overlaps_a_training_window(monkeypatch):
    rows = np.arange(40)
    windows = np.broadcast_to(rows[:, None, None], (40, 3, 2))
    whole = Dataset("series", windows, rows // 10 % 2, ["a", "b"], groups=np.repeat([9, 4], 20))
    monkeypatch.setattr(uci_har, "read_uci_har", lambda files: whole)
    data = uci_har.read_by_subject([])
    places = data.inputs[:, 0, 0] % 10
    assert (set(places[data.is_test]), set(places[~data.is_test])) == ({8, 9}, set(range(7)))
    assert data.site_names[data.groups[0]] == "subject 9"


def test_a_shared_set_can_lack_classes_and_no_other_rows_change(workdir):
    def split(without):
        config = suite({"split": {"shared_without": without}})
        (job,) = jobs_of(config, "split")
        run_jobs(load_plan(config), job.lineage(set()))
        labels = read_arrays(Path(job.parents[0].folder, "arrays.npz"))["labels"]
        return {k: labels[rows] for k, rows in read_arrays(Path(job.folder, "arrays.npz")).items()}

    whole, lacking = split([]), split([0, 9])
    assert set(lacking["shared"]) == set(range(1, 9))
    assert np.array_equal(whole["private"], lacking["private"])
    with pytest.raises(CefiError, match="from 0 to 9"):
        split([10])
