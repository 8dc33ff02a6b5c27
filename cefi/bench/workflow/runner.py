"""One process of the workflow: a stage's job, the collection of a suite, or its report."""

import argparse
import gc
import json
import os
import shutil
import sys
import time
import traceback
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cefi.core.cards import have_card
from cefi.core.errors import CefiError
from cefi.core.locks import exclusive

if TYPE_CHECKING:
    from cefi.bench.stages.task import Task


def _parsed(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["job", "collect", "report"])
    parser.add_argument("operands", nargs="+")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs-per-gpu", type=int, default=1)
    parser.add_argument("--plugins", action="append", default=[])
    parser.add_argument("--key", help="for a report: the digest of its code")
    args = parser.parse_args(words)
    # Before numpy and torch load, which is when they read these.
    for pool in ("OMP", "MKL", "OPENBLAS", "NUMEXPR"):
        os.environ[f"{pool}_NUM_THREADS"] = str(args.threads)
    return args


def preload(words: Sequence[str]) -> None:
    """Imports what a job needs, and none of the user's code."""
    if (args := _parsed(words)).action == "job":
        job = json.loads(args.operands[0])
        # What torch's import makes lives for good, and searching it for garbage costs a second.
        gc.disable()
        try:
            for module in (f"cefi.bench.stages.{job['stage']}", *job["modules"]):
                import_module(module)
            if job["stage"] == "cooperate":  # which its methods import late
                import_module("scipy.optimize")
            if "torch" in sys.modules and args.device != "cpu" and have_card():
                # Deterministic mode imports this, which takes 1.5 s. It starts no CUDA.
                import_module("torch._inductor.config")
        finally:
            gc.freeze()
            gc.enable()


def main(words: Sequence[str]) -> int:
    args = _parsed(words)
    sys.path += [str(Path(path).resolve()) for path in args.plugins]
    try:
        {"job": _job, "collect": _collect, "report": _report}[args.action](args)
    except Exception as error:
        cause = str(error) if isinstance(error, CefiError | OSError) else traceback.format_exc()
        print(f"\nError in {args.log.stem}: {cause}\n", file=sys.stderr)
        _log(args.log, f"{cause}\n")
        return 1
    _log(args.log, "")
    return 0


def _log(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:  # a full disk, most likely; the cause is on the terminal already
        print(f"cannot write {path}: {error.strerror}", file=sys.stderr)


def _job(args: argparse.Namespace) -> None:
    description = json.loads(args.operands[0])
    # Python trusts compiled code while its source keeps its size and its date, to the second.
    for plugin in description["plugins"]:
        with suppress(OSError):
            Path(cache_from_source(plugin)).unlink()
    run_job(description, args.device, args.jobs_per_gpu, args.threads)


def run_job(description: dict[str, Any], device: str, jobs_per_gpu: int, threads: int) -> None:
    from cefi.bench.plan.job import FORMAT, RECORD
    from cefi.bench.stages.task import Task
    from cefi.bench.workflow.provenance import describe
    from cefi.core.storage import write_json

    task = Task(description, device, jobs_per_gpu)
    task.folder.mkdir(parents=True, exist_ok=True)
    # A job of a killed run may still be alive.
    with _guarding(task), exclusive(task.folder / ".lock"):
        (task.folder / RECORD).unlink(missing_ok=True)
        stage = import_module(f"cefi.bench.stages.{description['stage']}")
        origin = {**task.made_from, "stamp": uuid.uuid4().hex}
        started = _working_clock()
        record = stage.run(task)
        seconds = round(_working_clock() - started, 2)
        about = {"format": FORMAT, "settings": description["settings"], "seconds": seconds}
        about["provenance"] = describe(threads)
        if "encoding" in record:  # results folders keep only the provenance
            about["provenance"]["encoding"] = {"job": task.folder.name, **record["encoding"]}
        write_json(task.folder / RECORD, {**about, **record, **origin})
        shutil.rmtree(task.scratch_root, ignore_errors=True)


@contextmanager
def _guarding(task: "Task") -> Iterator[None]:
    """Keeps a user's own data, and all that is made from them, for their owner alone."""
    is_own = task.description["stage"] == "dataset" and task.values["options"] is not None
    upstream = (folder for role in task.description["upstream"] for folder in task.all(role))
    if not (is_own or any(not folder.stat().st_mode & 0o077 for folder in upstream)):
        yield
        return
    with suppress(OSError):  # some file systems have no modes
        task.folder.chmod(0o700)
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


def _working_clock() -> float:
    """A clock that stands still while the job waits for a card."""
    # Importing `hardware` here would load torch.
    hardware = sys.modules.get("cefi.core.hardware")
    return time.perf_counter() - float(hardware.seconds_waited() if hardware else 0)


def _collect(args: argparse.Namespace) -> None:
    run_collection(json.loads(args.operands[0]), Path(args.operands[1]), args.device)


def run_collection(description: dict[str, Any], out: Path, device: str = "auto") -> None:
    from cefi.bench.plan.freshness import Freshness, OutputStamp
    from cefi.bench.plan.plan import Plan
    from cefi.bench.plan.suite import Suite
    from cefi.bench.results.collect import collect
    from cefi.core.storage import write_text

    plan = Plan(Suite.model_validate({**description["suite"], "device": device}))
    freshness = Freshness(description["accepted"])
    collect(plan, out, freshness)
    seal = OutputStamp(out)
    write_text(seal.path, seal.text([description["key"], *map(freshness.stamp, plan.last_jobs)]))


def _report(args: argparse.Namespace) -> None:
    from cefi.bench.plan.freshness import OutputStamp
    from cefi.bench.report.build import build_report
    from cefi.core.storage import write_text

    results, out = args.operands
    made_from, seal = [args.key, OutputStamp(Path(results)).contents()], OutputStamp(Path(out))
    build_report([Path(results)], Path(out))
    write_text(seal.path, seal.text(made_from))
