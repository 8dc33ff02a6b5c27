"""Running suites: through Snakemake as a user does, or, faster, in this process."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import yaml

from cefi.bench.plan.freshness import Freshness
from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite_file import merged
from cefi.bench.results.reader import read_table
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.runner import run_collection, run_job

ROOT = Path(__file__).parents[2]
CEFI = [sys.executable, "-m", "cefi"]
BRIEF = {
    "model": {"tail_width": 64, "mlp_width": 32, "cnn_channels": [4, 8, 16]},
    "local": {"epochs": 8, "lr": 0.01},
    "ce": {"epochs": 30, "width": 32, "lr": 0.01},
    "co": {"epochs": 10, "width": 32, "lr": 0.01},
    "ratio": {"width": 64},
    "pooled": {"width": 64},
}


def suite(settings=None, top=None, **experiment):
    """One brief experiment on the digits, but for what is given."""
    usual = {"dataset": "digits", "partition": "moderate", "encoders": "mlp"}
    return {
        "suite": "test",
        "device": "cpu",
        "settings": merged(BRIEF, settings or {}),
        "experiments": {"one": {**usual, **experiment}},
        **(top or {}),
    }


def task_of(plan, job):
    return json.loads(Commands(plan).task(SimpleNamespace(job=job.name)))


def run_jobs(plan, jobs):
    """Those that are not current, which must come upstream first."""
    commands = Commands(plan)
    freshness = Freshness(commands.accepted_code())
    for job in [job for job in jobs if not freshness.is_current(job)]:
        run_job(json.loads(commands.task(SimpleNamespace(job=job.name))), "cpu", 1, 1)


def run_here(config):
    """The metrics of a suite, run in the working directory."""
    plan = load_plan(config)
    run_jobs(plan, plan.jobs.values())
    run_collection(json.loads(Commands(plan).collection()), Path("results", plan.suite.suite))
    return read_table(Path("results", plan.suite.suite), "metrics")


def jobs_of(config, stage):
    return [job for job in load_plan(config).jobs.values() if job.stage == stage]


def accuracy(metrics, method, **columns):
    rows = metrics[metrics["method"] == method]
    for column, value in {"ablation": "", **columns}.items():
        rows = rows[rows[column] == value]
    assert len(rows)
    return rows["accuracy"].mean()


def write_suite(config, path="suite.yaml"):
    Path(path).write_text(yaml.safe_dump(config, sort_keys=False))
    return str(path)


def command(words, succeeds=True):
    """What a command prints, on both streams."""
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def snakemake(*flags, root=ROOT, succeeds=True):
    start = [sys.executable, "-m", "snakemake", "--snakefile", str(root / "Snakefile")]
    return command([*start, *flags, "--cores", "2", "--scheduler", "greedy"], succeeds)
