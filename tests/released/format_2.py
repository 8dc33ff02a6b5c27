"""Layers of format 2, and the fits in a member's folder, as commit 5e6fbf7 wrote them.

`PYTHONPATH=CHECKOUT python tests/released/format_2.py` makes the folder `format_2` again, from a
checkout of that commit. It needs `nats-server`.
"""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from cefi import Device, Federation, Member

FOLDER = Path(__file__).resolve().with_suffix("")
NAMES, HELD = ["a", "b"], [[0, 1], [2, 1]]
Y = np.arange(400) % 3
X = (np.random.default_rng(0).normal(size=(400, 4)) + 3 * np.eye(3, 4)[Y]).astype(np.float32)
SHARED, QUERIES = X[300:360], X[360:]
BRIEF = {"width": 4, "steps": 30, "lr": 0.05}
SETTINGS = {
    "model": {"tail_width": 4, "mlp_width": 4},
    "ce": {"epochs": 20, "width": 4, "lr": 0.05},
    "co": {"epochs": 30, "width": 4, "lr": 0.05},
    "ratio": BRIEF,
    "pooled": BRIEF,
    "deep": {"width": 4, "min_steps": 30, "lr": 0.05},
    "moments": {"lift": 8},
    "fed_et": {"rounds": 2, "server": "mlp", "representation_width": 4, "lr": 0.05},
}
METHODS = [
    *("solo", "input_sharing", "edge_ensemble", "cefi", "cefi_strict", "cefi_plus", "cefi_deep"),
    *("ds_fl", "cefi_moments", "fed_aux", "selective_fd", "analytic", "fed_et", "fed_avg"),
]
FITS = {method: (method, {}) for method in METHODS} | {
    "private": ("cefi_moments", {"privacy": {"epsilon": 4}}),
    "defended": ("cefi_strict", {"defence": {"bits": 8}}),
}


def devices(**options):
    found = []
    for name, classes, rows in zip(NAMES, HELD, np.split(np.arange(300), 2), strict=True):
        rows = rows[np.isin(Y[rows], classes)]

        def tail(features, classes=classes):
            return 2 * np.asarray(features)[:, classes]

        data = X[rows], Y[rows]
        found.append(Device(torch.nn.Identity(), tail, classes, data=data, name=name, **options))
    return found


def as_text(prediction):
    return "".join(map(str, prediction.labels))


def fit_over_a_network(folder):
    from cefi.network.hub import command, set_up

    set_up(folder, NAMES, "127.0.0.1:19999")
    words, place = command(folder)
    with subprocess.Popen(words, cwd=place) as hub, ExitStack() as stack:
        stack.callback(hub.kill)
        time.sleep(1)
        members = [
            stack.enter_context(Member(folder / device.name, device, SHARED, settings=SETTINGS))
            for device in devices()
        ]
        return as_text(members[0].fit().predict(QUERIES))


if __name__ == "__main__":
    answers = {}
    for fit, (method, settings) in FITS.items():
        federation = Federation(devices(), method, settings=SETTINGS | settings).fit(SHARED)
        answers[fit] = as_text(federation.predict(QUERIES))
        for device in federation.devices:
            device.save(FOLDER / f"{fit}-{device.name}.safetensors")
    with tempfile.TemporaryDirectory() as work:
        answers["member"] = fit_over_a_network(Path(work))
        for name in NAMES:
            shutil.copytree(Path(work, name, "fits"), FOLDER / name / "fits")
    (FOLDER / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
