"""The peak host memory of the largest jobs of `paper.yaml`, each in a process of its own.

Full-size data meet cheap look-alikes of the models, and the real models meet a few batches.
Training is cut to a few steps, which changes no buffer's size.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cefi.bench.plan.plan import load_plan
from cefi.bench.workflow.commands import Commands
from cefi.core.paths import PACKAGE

LAUNCHER = PACKAGE / "bench/workflow/launch.py"
LIKE = "benchmarks.look_alikes"
METHODS = ["cefi", "cefi_strict", "cefi_plus"]
FEW = {"train_limit": 1280, "test_limit": 256}
CASES: dict[str, dict[str, Any]] = {
    "CIFAR, 2,048 features": {"dataset": "images", "encoders": "wide"},
    "IMDB": {"dataset": "texts", "encoders": f"{LIKE}:lstm"},
    # An origin's queries are answered and saved one origin at a time, so a tenth of them will do.
    "CIFAR, 100 devices": {
        **{"dataset": "images", "encoders": "clients", "devices": 100},
        **{"partition": "dirichlet_0.5", "settings": {"data": {"test_limit": 1000}}},
    },
    "ResNet-18 and VGG-19, a few batches": {
        **{"dataset": "images", "encoders": "resnet18", "devices": 2},
        **{"methods": ["solo", "fed_et"], "settings": {"data": FEW}},
    },
}
SUITE: dict[str, Any] = {
    "suite": "memory",
    "datasets": {"images": {"loader": f"{LIKE}:cifar100"}, "texts": {"loader": f"{LIKE}:imdb"}},
    "encoders": {"wide": {"library": f"{LIKE}:resnet50"}},
    "setups": {"clients": [f"{LIKE}:{head}" for head in ("cnn", "resnet8", "resnet18")]},
    "plugin_path": str(Path(__file__).parents[1]),
    "settings": {
        **{group: {"epochs": 1} for group in ("local", "ce", "co")},
        "ratio": {"steps": 1},
        "pooled": {"steps": 1},
        "fed_et": {"rounds": 1, "client_steps": 2, "server_steps": 2},
    },
}


def largest_jobs(data_dir: Path) -> Iterator[str]:
    for name, case in CASES.items():
        experiment = {"partition": "moderate", "methods": METHODS, **case}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            commands = Commands(load_plan({**SUITE, "experiments": {"one": experiment}}))
            peaks = []
            for job in commands.plan.jobs.values():
                which = SimpleNamespace(job=job.name)
                peaks.append((_peak_mb(commands.task(which)), job.stage))
        peak, stage = max(peaks)
        yield f"{name}: {peak / 1000:.1f} GB, in {stage}"


def _peak_mb(task: str) -> float:
    launch = [sys.executable, "-P", str(LAUNCHER), "job", task, "--log", "job.log"]
    process = subprocess.Popen([*launch, "--device", "cpu", "--plugins", SUITE["plugin_path"]])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, launch[2])
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
