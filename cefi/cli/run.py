"""`cefi run`: the bundled workflow, through Snakemake, in any folder."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import yaml

from cefi.bench.plan.job import slug
from cefi.bench.plan.plan import Plan
from cefi.bench.plan.suite import Suite
from cefi.core.errors import CefiError
from cefi.core.locks import take
from cefi.core.paths import bundled
from cefi.core.storage import write_text
from cefi.core.validation import LocatedError, validate
from cefi.data import catalogue

READER_FLAGS = ("label", "text", "ignore", "keep", "decimal")
GRID_FLAGS = ("partition", "devices", "encoders", "seeds")
# With any of these, the user or a profile says how many jobs run at once.
CORE_FLAGS = ("-c", "--cores", "-j", "--jobs", "--profile")


def run(args: argparse.Namespace, further: list[str]) -> int:
    out = args.out or Path()
    config = own_suite(args) if args.data is not None else {"suite_file": _suite_file(args)}
    state = out / ".snakemake"
    state.mkdir(parents=True, exist_ok=True)
    # Unlike Snakemake's lock, this one dies with the run, so the same command resumes it.
    if not (lock := take(state / "cefi.lock", wait=False)):
        raise CefiError(f"another run is working in {out.resolve()}; wait for it, or stop it")
    os.set_inheritable(lock.fileno(), True)

    # Paths in a suite mean what they would mean here, wherever the results go.
    config["base_dir"] = os.path.relpath(Path.cwd().resolve(), out.resolve())
    write_text(state / "cefi.yaml", yaml.safe_dump(config, sort_keys=False))
    command = [sys.executable, "-P", "-m", "snakemake", *map(_bundled_profile, further)]
    if not any(word.startswith(CORE_FLAGS) for word in further):
        command += ["--cores", "all"]
    if not any(word.startswith("--scheduler") for word in further):
        command += ["--scheduler", "greedy"]
    command += ["--snakefile", str(bundled("Snakefile")), "--directory", str(out.resolve())]
    command += ["--configfile", str(state.resolve() / "cefi.yaml"), "--nolock", "--ri"]
    os.execv(sys.executable, command)


def _bundled_profile(word: str) -> str:
    """A checkout's path to the SLURM profile works outside a checkout too."""
    is_missing = word == "workflow/profiles/slurm" and not Path(word).exists()
    return str(bundled(word)) if is_missing else word


def _suite_file(args: argparse.Namespace) -> str:
    for flag in (*READER_FLAGS, *GRID_FLAGS):
        if getattr(args, flag) is not None:
            raise CefiError(f"--{flag} goes with --data. For a suite, say it in the suite's file.")
    name = args.configfile or "quick"
    given = [Path(name)] if args.configfile else []
    for path in (*given, bundled(f"config/{name}.yaml"), bundled(name)):
        if path.is_file():
            return str(path.resolve())
    raise CefiError(f"the suite {name} does not exist; `cefi init DIR` writes one")


def own_suite(args: argparse.Namespace) -> dict[str, Any]:
    """The suite that `--data` stands for, checked here so that errors name the flags."""
    if args.configfile:
        raise CefiError("give a suite or --data, not both")
    path = Path(args.data).expanduser()
    if not args.data or not path.exists():
        raise CefiError(f"--data: {args.data!r} does not exist")
    path = path.resolve()
    if args.seeds is not None and not 1 <= args.seeds <= 1000:
        raise CefiError("--seeds must be from 1 to 1000")
    name = slug(path.name if path.is_dir() else path.stem) or "own"
    name = f"own_{name}" if name in (*catalogue.DATASETS, "cache", "logs", "quick") else name
    options = {flag: getattr(args, flag) for flag in READER_FLAGS if getattr(args, flag)}
    experiment = {
        "title": path.name,
        "dataset": name,
        "partition": args.partition or ["moderate"],
        "devices": 3 if args.devices is None else args.devices,
        "encoders": args.encoders or "scratch",
        "seed": list(range(args.seeds or 1)),
    }
    suite = {
        "suite": name,
        "datasets": {name: {"path": str(path), **options}},
        "experiments": {"own": experiment},
    }
    try:
        Plan(validate(Suite, suite))
    except LocatedError as error:
        flag = next((f"--{step}" for step in error.place if step in GRID_FLAGS), "--data")
        raise CefiError(f"{flag}: {error}") from error
    return suite
