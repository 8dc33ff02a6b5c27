"""Packs a suite's jobs into batches, each of which a cluster runs as one submission.

A batch starts when all its jobs' inputs are there, and fails if one of them does. So it holds one
wave of work on one data set and set-up. Jobs are taken upstream first, so that no two batches wait
for each other.
"""

from collections import defaultdict
from collections.abc import Callable

from cefi.bench.plan.job import Job
from cefi.bench.plan.plan import Plan

# Reading and encoding go alone: they are few, and fail for want of files or of access.
WAVES = {
    **dict.fromkeys(("gather", "make_up"), "gather"),
    **dict.fromkeys(("local", "features", "align"), "train"),
    **dict.fromkeys(("cooperate", "federate", "analyse"), "answer"),
    "score": "score",
}
# A batch asks for about one of so many shares of the suite's time, and no fewer minutes.
SHARES, LEAST_MINUTES = 70, 120


def pack(plan: Plan, minutes: Callable[[Job], int]) -> dict[str, str]:
    """The batch of each job that has one, by the job's name."""
    queues, most = _queues(plan), plan.suite.max_minutes
    total = sum(minutes(job) for queue in queues.values() for job in queue)
    room = min(max(total / SHARES, LEAST_MINUTES), most)
    batches: dict[str, str] = {}
    count = 0
    for wave, queue in queues.items():
        batch, used = "", 0
        for job in queue:
            # A cut after a job's parent would make the next batch wait for the whole of this one.
            follows = any(batches.get(parent.name) == batch for parent in job.parents)
            if not batch or used + minutes(job) > (most if follows else room):
                count += 1
                batch, used = f"{wave[-1]}-{count}", 0
            batches[job.name] = batch
            used += minutes(job)
    return batches


def _queues(plan: Plan) -> dict[tuple[str, str, str], list[Job]]:
    """A job that several set-ups share goes with the first."""
    queues: dict[tuple[str, str, str], list[Job]] = defaultdict(list)
    seen: set[str] = set()
    for planned in sorted(plan.cells, key=lambda one: (one.cell.dataset, one.cell.encoders)):
        for last in planned.last_jobs:
            for job in last.lineage(seen):
                if wave := WAVES.get(job.stage):
                    queues[planned.cell.dataset, planned.cell.encoders, wave].append(job)
    return queues
