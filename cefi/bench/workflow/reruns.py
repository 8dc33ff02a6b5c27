"""Makes Snakemake rerun what the cache's own records show to be outdated, and nothing else."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from cefi.bench.plan.freshness import Freshness
from cefi.bench.plan.plan import Plan
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.run_lock import hold_run_lock
from cefi.core.errors import CefiError


def rerun_by_contents(workflow: Any, commands: Commands, refusal: type[Exception]) -> None:
    """Acts just before the graph of jobs is built.

    While the Snakefile is read, neither a dry run nor `--rerun-triggers` is known yet. `onstart`
    comes too late, and `--no-hooks` turns it off.
    """
    build_dag = workflow._build_dag

    def build_with_outdated_forced() -> None:
        try:
            _force_outdated(workflow, commands)
        except CefiError as error:
            raise refusal(str(error)) from None
        except OSError as error:
            raise refusal(f"cannot use {error.filename}: {error.strerror}") from None
        build_dag()

    if workflow.is_main_process:  # a cluster's job reads the Snakefile too, and does as it is told
        workflow._build_dag = build_with_outdated_forced


def _force_outdated(workflow: Any, commands: Commands) -> None:
    if workflow.executor_plugin and not workflow.dryrun:
        hold_run_lock()
    triggers = {trigger.name for trigger in workflow.rerun_triggers}
    commands.edits_are_harmless = triggers.isdisjoint({"CODE", "PARAMS"})
    # Snakemake's own triggers compare with .snakemake/, where a CUDA environment is other software.
    workflow.dag_settings.rerun_triggers = frozenset()
    freshness = Freshness(commands.accepted_code())
    workflow.dag.forcefiles.update(commands.outdated(freshness))
    _order_dates(commands.plan, freshness)


def _order_dates(plan: Plan, freshness: Freshness) -> None:
    """Snakemake always compares dates, and a copy of the cache shuffles them."""
    dates: dict[str, int] = {}
    for job in filter(freshness.is_current, plan.jobs.values()):
        own = Path(job.record).stat().st_mtime_ns
        dates[job.name] = date = max([own, *(dates[parent.name] for parent in job.parents)])
        if date > own:
            with suppress(OSError):
                os.utime(job.record, ns=(date, date))
