"""`cefi plan`: what a run would take, and what it lacks, before anything runs."""

import os
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import get_token, try_to_load_from_cache
from threadpoolctl import threadpool_limits

from cefi.bench.plan import costs
from cefi.bench.plan.disk import disk_mb
from cefi.bench.plan.freshness import Code, Freshness
from cefi.bench.plan.inputs import source_files
from cefi.bench.plan.job import Job
from cefi.bench.plan.plan import Plan
from cefi.core.cards import visible_cards
from cefi.data.catalogue import DATASETS

REFERENCE_GFLOPS = 80  # of the core to which the costs are fitted
REPORT_SECONDS = 25
GATED = ("facebook/dinov3",)


def forecast(plan: Plan) -> str:
    freshness, cores = Freshness(Code(plan).digests()), os.cpu_count() or 1
    due = [job for job in plan.jobs.values() if not freshness.is_current(job)]
    methods = dict.fromkeys(entry.method for one in plan.cells for entry in one.cell.entries)
    stages = ", ".join(
        f"{count:,} {stage}" for stage, count in Counter(j.stage for j in due).items()
    )
    seconds = [costs.cpu_seconds(job) for job in due]
    on_cpu = max([sum(seconds) / cores, *seconds]) * REFERENCE_GFLOPS / _gflops() + REPORT_SECONDS
    on_gpu = sum(map(costs.gpu_seconds, due)) + REPORT_SECONDS
    largest = max(map(costs.memory_mb, due), default=0)
    needs = [need for job in due for need in _needs(job)]
    downloads = {name: megabytes for name, megabytes, _ in needs if megabytes}
    lines = {
        "Cells": f"{len(plan.cells):,}, with {', '.join(methods)}",
        "Jobs": f"{len(due):,} to run" + f": {stages}" * bool(due),
        "Cached": f"{len(plan.jobs) - len(due):,} of {len(plan.jobs):,} jobs",
        "Time": f"{_span(on_cpu)} on this machine's {cores} cores; {_span(on_gpu)} on one H200"
        + (". This machine has a card." if visible_cards() else ""),
        "Downloads": f"{_size(sum(downloads.values()))}: {', '.join(downloads)}"
        if downloads
        else "",
        "Disk": f"{_size(sum(map(disk_mb, due)))} more in results/cache",
        "Memory": f"up to {_size(largest)} for a job, of which {cores} run at once",
        "Missing": "\n".join(dict.fromkeys(lack for *_, lack in needs if lack)),
    }
    shown = (f"{key:<10} {_indented(text or 'nothing')}" for key, text in lines.items())
    is_guessed = any(
        job.stage == "dataset" and job.settings["options"] for job in plan.jobs.values()
    )
    caveat = "Times are estimates, good to about a factor of two."
    caveat += " Your own data are taken to have 100,000 samples." * is_guessed
    return "\n".join([f"The suite {plan.suite.suite}", "", *shown, "", *plan.notes, caveat])


def _needs(job: Job) -> Iterator[tuple[str, float, str]]:
    """What it would download, the MB of that, and what the user must do first."""
    if job.stage == "fetch" and job.where and not source_files(job.values):
        source = DATASETS[job.label].source
        yield job.label, source.megabytes, source.manual.format(data_dir=job.where["data_dir"])
    if job.stage == "weights" and (folder := job.settings["path"]):
        yield job.label, 0, "" if Path(folder).is_dir() else f"The folder {folder} does not exist."
    elif job.stage == "weights":
        model, revision = (job.settings["encoder"][key] for key in ("model", "revision"))
        files = ("model.safetensors", "open_clip_model.safetensors")
        if not any(
            isinstance(try_to_load_from_cache(model, f, None, revision), str) for f in files
        ):
            login = f"{model} is gated: accept its terms on the hub, and run `hf auth login`."
            is_barred = model.startswith(GATED) and not get_token()
            yield job.label, costs.ENCODERS.get(model, costs.OTHER_ENCODER)[1], login * is_barred


def _gflops() -> float:
    matrix = np.ones((512, 512), np.float32)
    with threadpool_limits(1):
        started = time.process_time()
        for _ in range(60):
            matrix @ matrix
    return 60 * 2 * 512**3 / 1e9 / (time.process_time() - started)


def _span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def _indented(text: str) -> str:
    lines = (
        part
        for line in text.splitlines()
        for part in textwrap.wrap(line, 88, break_long_words=False, break_on_hyphens=False)
    )
    return ("\n" + " " * 11).join(lines)
