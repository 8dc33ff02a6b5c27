"""The benchmark, the library and separate processes run the same methods, to the same answers."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.apart import Apart
from support.manual import block
from support.runs import jobs_of, run_here, suite, task_of
from support.settings import read_by

from cefi import Device, Federation
from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import read_table
from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Task
from cefi.core.storage import read_arrays
from cefi.methods.catalogue import SPECS
from cefi.protocol.node import SERVER

pytestmark = pytest.mark.xdist_group("one protocol")
SEED, OWN = 3, "relative:Relative"
ALL = [*(method for method in SPECS if SPECS[method].code), OWN]
SETTINGS = {
    "ce": {"epochs": 5, "width": 16, "batch_size": 64},
    "co": {"epochs": 3, "width": 16, "lr": 0.01},
    "ratio": {"steps": 20, "width": 16},
    "pooled": {"steps": 20, "width": 16, "head_steps": 10},
    "deep": {"width": 16, "min_steps": 30, "passes": 1, "ratio_passes": 1, "lr": 0.01},
    "moments": {"lift": 64},
    "fed_et": {
        **{"rounds": 2, "client_steps": 4, "server_steps": 8, "clients_per_round": 2, "lr": 0.01},
        **{"server": "mlp", "clients": ["mlp", "cnn"], "optimiser": "adam", "server_lr": None},
    },
}


class Benchmarked:
    """A finished cell, and each of its devices in a file of its own."""

    def __init__(self, folder, encoders, methods):
        self.folder = folder
        config = suite(SETTINGS, encoders=encoders, methods=methods, rules="min_energy", seed=SEED)
        self.settings, self.metrics = config["settings"], run_here(config)
        self.traffic = read_table(Path("results/test"), "traffic")
        self.predictions = read_arrays(next(Path("results/test/predictions").iterdir()))

        task = Task(task_of(load_plan(config), jobs_of(config, "cooperate")[0]))
        device_data, self.devices = DeviceData(task), []
        parts = (
            device_data.inputs(0, task.array("split", part)) for part in ("shared", "evaluation")
        )
        self.shared, self.queries = parts
        for position in range(3):
            data = device_data.labelled(position)
            model = device_data.trained_model(position, data[0])
            options = {"data": data, "tune_head": encoders == "mlp", "secret": f"{SEED} {position}"}
            self.devices.append(Device(model.head, model.tail, range(10), **options))
            own = {"device": self.devices[-1], "shared": self.shared, "queries": self.queries}
            torch.save(own, folder / f"{position}.pt")
        torch.save({"shared": self.shared}, folder / f"{SERVER}.pt")


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    scratch, frozen = tmp_path_factory.mktemp("scratch"), tmp_path_factory.mktemp("frozen")
    (scratch / "relative.py").write_text(block("docs/extending.md", "python"))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(scratch)
        patch.chdir(scratch)
        found = Benchmarked(scratch, "mlp", [m for m in ALL if m != "edge_ensemble"])
        patch.chdir(frozen)
        edge = Benchmarked(frozen, "random_a", ["edge_ensemble"])
        yield dict.fromkeys(ALL, found) | {"edge_ensemble": edge}
    del sys.modules["relative"]


@pytest.fixture(scope="module")
def apart():
    processes = Apart(3)
    yield processes
    processes.stop()


@pytest.mark.parametrize("method", ALL)
def test_all_three_give_the_same_answers_and_the_ledger_is_what_crossed(method, apart, cells):
    cell = cells[method]
    options = {
        "settings": read_by(method, cell.settings),
        "seed": SEED,
        "compute_on": "cpu",
    }
    federation = Federation(cell.devices, method, **options).fit(cell.shared)
    crossed = apart.fit(cell.folder, method, cell.settings, SEED)
    ledger = cell.traffic[cell.traffic["method"] == method].set_index("kind")["bytes"].to_dict()
    assert crossed == federation.training_bytes == ledger

    row = cell.metrics[cell.metrics["method"] == method].iloc[0]
    for origin in range(3):
        found, (scores, sent) = federation.predict(cell.queries, origin), apart.ask(origin)
        # The processes apart run the method alone, and none of the steps after it.
        plain, is_usual = (
            federation.predict(cell.queries, origin, lean=False),
            found.familiarity == 1,
        )
        np.testing.assert_allclose(scores[is_usual], plain.scores[is_usual], atol=1e-4)
        assert (found.labels == cell.predictions[f"{method}/{row['rule']}"][origin]).all()
        rows = cell.metrics[cell.metrics["method"] == method].iloc[origin]
        right = found.labels == cell.predictions["labels"]
        highest = found.probabilities.max(axis=1)
        bins = (highest * 15).clip(max=14).astype(int)
        gaps = [(highest - right)[bins == k].sum() for k in range(15)]
        assert rows["calibration_error"] == pytest.approx(np.abs(gaps).sum() / len(right), abs=0.01)
        report = federation.evaluate(cell.queries, cell.predictions["labels"], origin)
        measured = [rows[name] for name in ("accuracy", "balanced_accuracy", "auc", "log_loss")]
        assert list(report.measures["together"]) == pytest.approx(measured, abs=2e-3)
        own = np.isin(cell.predictions["labels"], cell.devices[origin].data[1])
        assert rows["own_accuracy"] == pytest.approx(right[own].mean(), abs=1e-5)
        assert sent == found.bytes_sent == row["query_bytes"] * len(cell.queries)
    assert len(set(found.labels)) > 2
