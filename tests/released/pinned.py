"""What is pinned of the release, written against its public names alone.

`PYTHONPATH=CHECKOUT python tests/released/pinned.py` makes the files beside this one again, from a
checkout of commit 4648569.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml
from sklearn.datasets import load_digits

from cefi import Device, Federation

HERE = Path(__file__).resolve().parent
SIGNED = "import signs, torch; torch.linalg.eigh = signs.signed_eigh"
# Without dropout in the CE layers, participants' own generators change no digit of `cefi`.
SETTINGS = {
    "model": {"tail_width": 32, "mlp_width": 32},
    "local": {"epochs": 8, "lr": 0.01},
    "ce": {"epochs": 20, "width": 16, "lr": 0.01, "dropout": 0},
    "co": {"epochs": 10, "width": 16, "lr": 0.01},
    "gcca": {"width": 16},
    "ratio": {"width": 16, "steps": 40},
    "pooled": {"width": 16, "steps": 40, "head_steps": 10},
    "fed_et": {"rounds": 2, "server": "mlp", "client_steps": 8, "server_steps": 16, "lr": 0.01},
}
# The defaults of that release.
SETTINGS["fed_et"] |= {"optimiser": "adam", "server_lr": None}
SETTINGS["fed_et"] |= {"balanced_clients": False, "weigh_by_size": False}
COOPERATIVE = ["cefi", "cefi_strict", "cefi_plus", "ds_fl"]
FEDERATED = ["fed_et", "fed_et_lambda0", "fed_df", "fed_avg"]
COMMON = {"dataset": "digits", "partition": "moderate", "rules": ["min_energy", "calibrated"]}
SUITE = {
    "suite": "pinned",
    "device": "cpu",
    "settings": {**SETTINGS, "data": {"test_limit": 100}},
    "experiments": {
        "scratch": {
            **COMMON,
            "encoders": "mlp",
            "methods": ["solo", "input_sharing", "centralised", *COOPERATIVE, *FEDERATED],
            "variants": {
                "idealised": {"parts": {"unify": True, "exclude_ood": True}},
                "per_device": {
                    "method": "cefi_plus",
                    "parts": {"alignment": "gcca", "output": "per_device"},
                },
            },
        },
        "frozen": {**COMMON, "encoders": "random", "methods": ["edge_ensemble", "cefi_strict"]},
    },
}
# `run.tar.gz` holds the results folder and the cache of this one, less the cache's arrays.
TINY = {
    "suite": "tiny",
    "device": "cpu",
    "settings": {
        **SETTINGS,
        "model": {"tail_width": 4, "mlp_width": 4},
        "gcca": {"width": 2},
        "co": {"epochs": 2, "width": 2},
        "data": {"train_limit": 100, "test_limit": 20},
    },
    "experiments": {
        "tiny": {**COMMON, "encoders": "mlp", "devices": 2, "methods": ["solo", "cefi_strict"]}
    },
}

X, Y = load_digits(n_class=6, return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(X))
X, Y = X[ORDER] / 16, Y[ORDER]
SHARED, QUERIES = X[600:800], X[800:900]


def devices():
    """Nearest-mean classifiers on random features, so that no library's solver plays a part."""
    found = []
    for index, classes in enumerate(([0, 1, 2], [3, 2], [5, 4, 0])):
        rows = np.flatnonzero(np.isin(Y[:600], classes))
        weights = np.random.default_rng(index).normal(size=(24, 64)) / 4
        head = torch.nn.Sequential(torch.nn.Linear(64, 24, bias=False), torch.nn.Tanh())
        head[0].weight.data = torch.tensor(weights).float()
        features = np.tanh(X[rows] @ weights.T)
        means = np.stack([features[Y[rows] == label].mean(0) for label in classes])

        def tail(found, means=means):
            return -np.square(np.asarray(found)[:, None] - means).sum(2)

        data = (X[rows], Y[rows])
        found.append(Device(head, tail, classes, data=data, name="abc"[index], tune_head=not index))
    return found


def as_text(labels):
    return "".join(map(str, np.ravel(labels)))


def answers(federation):
    return as_text([federation.predict(QUERIES, origin).labels for origin in range(3)])


def fitted(method, settings=SETTINGS):
    return Federation(devices(), method, settings=settings, compute_on="cpu").fit(SHARED)


def predictions(folder):
    found = {}
    for file in sorted(Path(folder, "predictions").iterdir()):
        with np.load(file) as arrays:
            names = (name for name in arrays.files if "/" in name)
            found |= {f"{file.name.split('-')[0]}/{n}": as_text(arrays[n]) for n in names}
    return found


def run(suite):
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    target = f"results/{suite['suite']}/metrics.csv"
    command = [sys.executable, "-m", "cefi", "run", "suite.yaml", target]
    subprocess.run([*command, "--quiet", "all", "--cores", "1"], check=True)


def archive_a_run():
    run(TINY)
    shutil.rmtree("results/logs")
    for path in Path("results/cache").rglob("*.npz"):
        path.write_text("Reading this fails.")
    shutil.make_archive(str(HERE / "run"), "gztar", base_dir="results")


if __name__ == "__main__":
    exec(SIGNED)
    golden = {"library": {}}
    for method in COOPERATIVE:
        federation = fitted(method)
        golden["library"][method] = answers(federation)
        for device in federation.devices if method != "ds_fl" else ():
            device.save(HERE / "layers" / f"{method}-{device.name}.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        archive_a_run()
        Path("sitecustomize.py").write_text(SIGNED)  # for the jobs
        os.environ["PYTHONPATH"] += os.pathsep + os.pathsep.join([folder, str(HERE)])
        run(SUITE)
        golden["benchmark"] = predictions("results/pinned")
    (HERE / "golden.json").write_text(json.dumps(golden, indent=1) + "\n")
