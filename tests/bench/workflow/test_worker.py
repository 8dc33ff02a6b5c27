"""Jobs share their imports through a warm worker, and nothing else."""

import re
import sys
import time
from pathlib import Path

import psutil
from support.cards import install_cards
from support.runs import command, snakemake, suite, write_suite

PARTITIONS = """
import os, signal, sys
import numpy as np

def noting(request):
    first = vars(sys).setdefault("met", os.getpid())
    print(f"worker {os.getppid()} has met {first != os.getpid()}\\n", end="")
    return np.arange(len(request.labels)) % request.devices

def killed(request):
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_one_worker_forks_all_jobs_outlives_a_killed_one_and_ends_with_the_run(workdir):
    Path("mine.py").write_text(PARTITIONS)
    config = suite(methods="solo", partition=["mine:killed", "mine:noting"], seed=[0, 1, 2])
    flags = ["--configfile", write_suite(config), "--until", "partition", "--keep-going"]
    printed = snakemake(*flags, "--no-hooks", succeeds=False)
    noted = re.findall(r"worker (\d+) has met (\w+)", printed)
    assert len(noted) == printed.count("process was killed") == 3
    ((worker, has_met),) = set(noted)
    assert has_met == "False"
    for _ in range(100):
        if not psutil.pid_exists(int(worker)) or psutil.Process(int(worker)).status() == "zombie":
            return
        time.sleep(0.1)
    raise AssertionError("the worker is still there")


def test_beside_a_card_a_job_imports_nothing_to_become_deterministic(workdir, monkeypatch):
    install_cards(Path.cwd(), monkeypatch, ["8192, Default, 580"])
    script = (
        "import sys; from cefi.bench.workflow.runner import preload\n"
        """preload(["job", '{"stage": "local", "modules": []}', "--log", "log"])\n"""
        "import torch; before = set(sys.modules); torch.use_deterministic_algorithms(True)\n"
        "print(sorted(sys.modules.keys() - before), torch.cuda.is_initialized())"
    )
    assert command([sys.executable, "-c", script]).splitlines()[-1] == "[] False"
