"""What the workflow's rules ask of a plan: inputs, commands and resources. Knows no Snakemake."""

import json
import os
import shlex
import sys
from math import ceil
from pathlib import Path
from typing import Protocol

from cefi.data.sources import files_under, fingerprint
from cefi.paths import PACKAGE, bundled
from cefi.plan import registry
from cefi.plan.digest import digest
from cefi.plan.job import Job, canonical
from cefi.plan.plan import Plan

# Host memory: a base in MB, and KB for each sample of the data set.
MEMORY = {"dataset": (1500, 20), "encode": (5000, 10), "score": (1500, 10)}
TORCH_MEMORY = (3000, 40)
# MB for each device, in the stages that hold all the devices' features and models at once.
DEVICE_MEMORY = {"align": 25, "cooperate": 25}
# Samples of a `cnn` that one core trains on in a minute, with a wide margin; and a GPU's gain.
SAMPLES_A_MINUTE, GPU_GAIN = 100_000, 20
MAX_FIRST_MINUTES = 24 * 60
CUDA_VERSION = "13.0"  # of the builds that envs/train-cuda.yaml names


class Wildcards(Protocol):
    job: str


class Flow:
    def __init__(self, plan: Plan, use_conda: bool) -> None:
        self.plan, suite = plan, plan.suite
        self.name, self.threads = suite.suite, suite.threads
        self.gpus = int(suite.device != "cpu") if suite.request_gpus is None else suite.request_gpus
        self.results, self.reports = f"results/{self.name}", f"reports/{self.name}"
        self.python = "python" if use_conda else sys.executable

    def shell_prefix(self) -> str:
        """Defines the shell function `launch`. Braces are doubled, since Snakemake formats it."""
        suite = self.plan.suite
        # -P keeps the launcher's own folder off the module path.
        words = [self.python, "-P", str(PACKAGE / "launch.py"), "--device", suite.device]
        words += ["--jobs-per-gpu", str(suite.jobs_per_gpu)]
        words += [f"--plugins={path}" for path in self.plan.plugin_path]
        prefix = f'set -euo pipefail; launch() {{ {shlex.join(words)} "$@"; }}; '
        return prefix.replace("{", "{{").replace("}", "}}")

    def environments(self, on_cluster: bool) -> tuple[str, str]:
        """The conda environments for training and for reporting."""
        device, train = self.plan.suite.device, "train"
        if device == "cuda" or (on_cluster and device == "auto"):
            os.environ.setdefault("CONDA_OVERRIDE_CUDA", CUDA_VERSION)
            train = "train-cuda"
        return str(bundled(f"envs/{train}.yaml")), str(bundled("envs/report.yaml"))

    def inputs(self, wildcards: Wildcards) -> list[str]:
        return [parent.record for parent in self.plan.jobs[wildcards.job].parents]

    def task(self, wildcards: Wildcards) -> str:
        """All that a job depends on, as one string: the only kind of param that is tracked well."""
        job = self.plan.jobs[wildcards.job]
        modules = {f"cefi.stages.{job.stage}", *(path.partition(":")[0] for path in job.code)}
        task = {
            "stage": job.stage,
            "folder": job.folder,
            "settings": job.settings,
            "upstream": job.upstream_folders,
            "code": digest(frozenset(modules), self.plan.plugin_path),
        }
        if job.stage in ("fetch", "weights"):
            task["revision"] = _revision(job)
        return canonical(task)

    def mem_mb(self, wildcards: Wildcards, attempt: int) -> int:
        job = self.plan.jobs[wildcards.job]
        base, per_sample = MEMORY.get(job.stage, TORCH_MEMORY)
        devices = job.devices * DEVICE_MEMORY.get(job.stage, 0)
        return attempt * (base + devices + job.samples * per_sample // 1000)

    def runtime(self, wildcards: Wildcards, attempt: int) -> int:
        job = self.plan.jobs[wildcards.job]
        gain = GPU_GAIN if self.gpus and self.plan.suite.device != "cpu" else 1
        minutes = 10 + ceil(job.samples * job.cost / SAMPLES_A_MINUTE / gain)
        return attempt * min(minutes, MAX_FIRST_MINUTES)

    def last_records(self) -> list[str]:
        cells = self.plan.cells
        return list({job.record: None for cell in cells for job in (cell.score, *cell.analyses)})

    def collection(self, wildcards: object = None) -> str:
        """The suite, less what only says where jobs run, and a digest of the collecting code."""
        placement = {"device", "threads", "jobs_per_gpu", "request_gpus"}
        suite = self.plan.suite.model_dump(mode="json", exclude=placement)
        # Not sorted: the report follows the order of the suite's experiments.
        return json.dumps({"suite": suite, "code": digest(frozenset({"cefi.collect"}))})

    def report_sources(self) -> list[str]:
        """The reporting code is a plain input: editing it remakes the report and nothing else."""
        sources = [*(PACKAGE / "report").rglob("*.py"), *(PACKAGE / "report").glob("*.html")]
        return [*map(str, sorted(sources)), str(bundled("config/published.csv"))]


def source_files(settings: dict[str, str]) -> list[Path]:
    """The files that a `fetch` or `weights` job stands for."""
    if settings.get("data_dir"):
        return registry.DATASETS[settings["published"]].source.found(Path(settings["data_dir"]))
    return files_under(Path(settings["path"])) if settings.get("path") else []


def _revision(job: Job) -> str:
    """A word that changes when the job's source files do, but not because it downloaded them."""
    files = source_files(dict(job.settings))
    now = fingerprint(files)
    try:
        last = json.loads(Path(job.record).read_bytes())
        return str(last["revision"]) if not files or last["fingerprint"] == now else now
    except (OSError, ValueError, KeyError):
        return now
