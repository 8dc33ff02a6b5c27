"""Tells Snakemake what the cache's own records show to be outdated, in its own terms: by dates.

Every rule has the input `MARKER`, which is rewritten as a run is planned. It counts for an outdated
output, and is `ancient` for any other.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from cefi.bench.plan.freshness import Freshness
from cefi.bench.plan.plan import Plan
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.run_lock import hold_run_lock
from cefi.bench.workflow.scheduling import Scheduling

MARKER = ".snakemake/outdated"


class Reruns:
    def __init__(self, commands: Commands, scheduling: Scheduling) -> None:
        self.commands, self.scheduling = commands, scheduling

    @cached_property
    def outdated(self) -> set[str]:
        """Ask from an input function. While the Snakefile is read, no flag is known yet."""
        if not self.scheduling.is_planner:  # a cluster's job does as it is told
            return set()
        if self.scheduling.runs_jobs:
            hold_run_lock()
        self.commands.edits_are_harmless = not self.scheduling.minds_code
        freshness = Freshness(self.commands.accepted_code())
        outputs = self.commands.outdated(freshness)
        _order_dates(self.commands.plan, freshness)
        Path(MARKER).write_text(uuid4().hex)  # Snakemake ignores a new date on old content
        before = Path(MARKER).stat().st_mtime - 2
        for output in (path for path in outputs if Path(path).stat().st_mtime > before):
            os.utime(output, (before, before))
        return set(outputs)


def _order_dates(plan: Plan, freshness: Freshness) -> None:
    """Snakemake always compares dates, and a copy of the cache shuffles them."""
    dates: dict[str, int] = {}
    for job in filter(freshness.is_current, plan.jobs.values()):
        own = Path(job.record).stat().st_mtime_ns
        dates[job.name] = date = max([own, *(dates[parent.name] for parent in job.parents)])
        if date > own:
            with suppress(OSError):
                os.utime(job.record, ns=(date, date))
