"""Where jobs run: what they ask of a scheduler, their environments, and how they are launched."""

import os
import shlex
import sys
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

from cefi.bench.plan import costs
from cefi.bench.plan.job import Job
from cefi.bench.plan.plan import Plan
from cefi.bench.workflow.commands import Wildcards
from cefi.core.cards import visible_cards
from cefi.core.paths import bundled

# A job asks for so many times its estimate, since early stopping may not come, on a slow node.
CAUTION = 10
# One that has a card to itself cannot fill it.
CARD_SHARE = 0.25
# For starting. The jobs of a batch pool their margins.
MARGIN_MINUTES, BATCHED_MARGIN_MINUTES = 10, 3
# A card's memory for each job that shares it. Most need far less; this leaves room for the largest.
CARD_MB_A_JOB = 6000
CUDA_VERSION = "13.0"  # of the builds that envs/train-cuda.yaml names


class JobResources:
    def __init__(self, plan: Plan, use_conda: bool, cores: int | None = None) -> None:
        self.plan, suite = plan, plan.suite
        self.threads = suite.threads
        self.gpus = int(suite.device != "cpu") if suite.request_gpus is None else suite.request_gpus
        self.python = "python" if use_conda else sys.executable
        cards = [] if suite.device == "cpu" else visible_cards()
        fitting = 1
        if cards:
            at_once = (cores or 1) // suite.threads
            fitting = min(cards[0].shareable_mb // CARD_MB_A_JOB, ceil(at_once / len(cards)))
        self.jobs_per_gpu = suite.jobs_per_gpu or max(fitting, 1)
        self.gpu_slots = len(cards) * self.jobs_per_gpu

    def shell_prefix(self) -> str:
        """Defines the shell function `launch`. Braces are doubled, since Snakemake formats it."""
        suite = self.plan.suite
        self._sockets = TemporaryDirectory(prefix="cefi-")  # the warm workers', until the run ends
        # -P keeps the launcher's own folder off the module path.
        words = [self.python, "-P", str(Path(__file__).with_name("launch.py"))]
        words += [self._sockets.name, str(os.getpid()), "--device", suite.device]
        words += ["--jobs-per-gpu", str(self.jobs_per_gpu)]
        words += [f"--plugins={path}" for path in self.plan.plugin_path]
        graphs = "" if suite.cuda_graphs else "CEFI_CUDA_GRAPHS=0 "
        prefix = f'set -euo pipefail; launch() {{ {graphs}{shlex.join(words)} "$@"; }}; '
        return prefix.replace("{", "{{").replace("}", "}}")

    def train_environment(self, on_cluster: bool) -> str:
        """A login node has no GPU by which conda could tell that CUDA builds are wanted."""
        device, train = self.plan.suite.device, "train"
        if device == "cuda" or (on_cluster and device == "auto"):
            os.environ.setdefault("CONDA_OVERRIDE_CUDA", CUDA_VERSION)
            train = "train-cuda"
        return str(bundled(f"envs/{train}.yaml"))

    def mem_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return attempt * costs.memory_mb(self.plan.jobs[wildcards.job])

    def minutes(self, job: Job, batched: bool) -> int:
        """At its first attempt."""
        is_on_card = self.gpus and self.plan.suite.device != "cpu"
        seconds = costs.gpu_seconds(job) / CARD_SHARE if is_on_card else costs.cpu_seconds(job)
        margin = BATCHED_MARGIN_MINUTES if batched else MARGIN_MINUTES
        return min(margin + ceil(CAUTION * seconds / 60), self.plan.suite.max_minutes)
