"""`cefi run`: the bundled workflow, through Snakemake, in any folder."""

import argparse
import os
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

import yaml

from cefi.bench.plan.digest import digest
from cefi.cli import GRID_FLAGS, READER_FLAGS
from cefi.cli.caches import cache_variables
from cefi.core.errors import CefiError
from cefi.core.paths import bundled
from cefi.core.storage import write_text

# With any of these, the user or a profile says how many jobs run at once.
CORE_FLAGS = ("-c", "--cores", "-j", "--jobs", "--profile")


def run(args: argparse.Namespace, further: list[str]) -> int:
    out = args.out or Path()
    config = _own_suite(args, out) if args.data is not None else {"suite_file": _suite_file(args)}
    config = _with_added(config | _asked(args, out), args, out)
    text = yaml.safe_dump(config, sort_keys=False)
    # Named by its contents, since the jobs of another run may still read theirs.
    file = out.resolve() / ".snakemake" / f"cefi-{digest(text)}.yaml"
    write_text(file, text)
    command = [sys.executable, "-P", "-m", "snakemake", *map(_bundled_profile, further)]
    if not any(word.startswith(CORE_FLAGS) for word in further):
        command += ["--cores", "all"]
    if not any(word.startswith("--scheduler") for word in further):
        command += ["--scheduler", "greedy"]
    command += ["--snakefile", str(bundled("Snakefile")), "--directory", str(out.resolve())]
    # The workflow has a lock of its own. That dies with the run, so the same command resumes it.
    command += ["--configfile", str(file), "--nolock", "--ri"]
    os.environ.update(cache_variables(out))
    os.execv(sys.executable, command)


def planned(args: argparse.Namespace) -> str:
    from cefi.bench.plan.plan import load_plan
    from cefi.cli.forecast import forecast

    (out := args.out or Path()).mkdir(parents=True, exist_ok=True)
    config = _with_added({"suite_file": _suite_file(args), **_asked(args, out)}, args, out)
    with chdir(out):
        return forecast(load_plan(config))


def _asked(args: argparse.Namespace, out: Path) -> dict[str, Any]:
    # Paths in a suite mean what they would mean here, wherever the results go.
    config: dict[str, Any] = {"base_dir": os.path.relpath(Path.cwd().resolve(), out.resolve())}
    if getattr(args, "tune", 2) < 2:
        raise CefiError("--trials must be at least 2, since the first is each method as it is")
    asked = {key: getattr(args, key, None) for key in ("only", "rehearse", "tune")}
    return config | {key: value for key, value in asked.items() if value}


def _with_added(config: dict[str, Any], args: argparse.Namespace, out: Path) -> dict[str, Any]:
    if not args.add:
        return config
    if "suite_file" not in config:
        raise CefiError("--add goes with a suite that has results, such as comparison")
    from cefi.cli.adding import with_added

    return with_added(config, args.add, out)


def _bundled_profile(word: str) -> str:
    """The word, or the bundled SLURM profile if it names that one outside a checkout."""
    is_missing = word == "workflow/profiles/slurm" and not Path(word).exists()
    return str(bundled(word)) if is_missing else word


def _suite_file(args: argparse.Namespace) -> str:
    for flag in (*READER_FLAGS, *GRID_FLAGS):
        if getattr(args, flag, None) is not None:
            flag = flag.replace("_", "-")
            raise CefiError(f"--{flag} goes with --data. For a suite, say it in the suite's file.")
    name = args.configfile or "quick"
    given = [Path(name)] if args.configfile else []
    for path in (*given, bundled(f"config/{name}.yaml"), bundled(name)):
        if path.is_file():
            return str(path.resolve())
    raise CefiError(f"the suite {name} does not exist; `cefi init DIR` writes one")


def _own_suite(args: argparse.Namespace, out: Path) -> dict[str, Any]:
    from cefi.cli.own import own_suite
    from cefi.cli.summary import as_text
    from cefi.data.sources import OUTPUTS, walk

    if args.configfile:
        raise CefiError("give a suite or --data, not both")
    data = Path(args.data).expanduser().resolve()
    for folder in (out.resolve() / name for name in OUTPUTS):
        if folder.is_relative_to(data) and any(f.is_relative_to(folder) for f in walk(data)):
            raise CefiError(f"{folder} is a part of the data. Give --out another folder.")
    suite, summary = own_suite(args)
    print(as_text({**summary, "obstacle": None}), end="\n\n", flush=True)
    if summary["obstacle"]:
        raise CefiError(summary["obstacle"])
    return suite
