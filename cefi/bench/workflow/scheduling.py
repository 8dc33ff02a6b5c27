"""What the rules tell Snakemake's scheduler, here and on a cluster.

Only this file touches Snakemake's internals. Batches, the lifting of its rate limit and its
executor have no public form, so pyproject.toml bounds its version, and tests check all three.
"""

import os
import traceback
from collections import Counter
from functools import cached_property
from typing import Any

from cefi.bench.plan.placement import ON_CLUSTER
from cefi.bench.workflow.batches import pack
from cefi.bench.workflow.commands import Wildcards
from cefi.bench.workflow.resources import JobResources

BATCH = "batch"  # the name under a profile's `group-components` that turns batches on


def note_cluster(workflow: Any) -> None:
    """Sets `ON_CLUSTER` if jobs are submitted, or would be but for a dry run. Call it first."""
    if workflow.remote_exec or not _executor().common_settings.local_exec:
        os.environ[ON_CLUSTER] = "1"


def _executor() -> Any:
    """The executor that the command line or a profile names.

    Snakemake hands it to the workflow only after the jobs are named, and in a dry run never. So it
    is read from the arguments of the call that is reading the Snakefile.
    """
    from snakemake.cli import args_to_api
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    frames = (frame for frame, _ in traceback.walk_stack(None))
    named = (f.f_locals["args"].executor for f in frames if f.f_code is args_to_api.__code__)
    return ExecutorPluginRegistry().get_plugin(next(named, "local"))


class Scheduling:
    def __init__(self, workflow: Any, job_resources: JobResources) -> None:
        self.workflow, self.job_resources = workflow, job_resources
        if job_resources.gpu_slots and "gpu_slot" not in workflow.global_resources:
            workflow.register_resource("gpu_slot", job_resources.gpu_slots)
        self.on_cpu = {"mem_mb": job_resources.mem_mb, "runtime": self._runtime, "turn": self._turn}
        self.on_gpu = {**self.on_cpu, "gpu": job_resources.gpus, "gpu_slot": self._gpu_slot}

    @property
    def is_planner(self) -> bool:
        return bool(self.workflow.is_main_process)

    @property
    def runs_jobs(self) -> bool:
        return bool(self.workflow.executor_plugin and not self.workflow.dryrun)

    @property
    def minds_code(self) -> bool:
        """Whether an edit to code reruns jobs. Under `--rerun-triggers mtime`, it does not."""
        return any(trigger.name in ("CODE", "PARAMS") for trigger in self.workflow.rerun_triggers)

    @property
    def on_cluster(self) -> bool:
        return bool(os.environ.get(ON_CLUSTER))

    def lift_rate_limit(self) -> None:
        """Removes the default limit of 100 jobs a second. It never binds, and no flag ends it.

        Under any limit, Snakemake plans all the waiting jobs again each second, once for every job
        that has ended. That takes up to half a core.
        """
        scheduler = self.workflow.scheduler
        limiter = scheduler.job_rate_limiter
        if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1) and not self.on_cluster:
            scheduler.job_rate_limiter = None

    def train_environment(self, wildcards: object) -> str:
        return self.job_resources.train_environment(self.on_cluster)

    def batch(self, wildcards: Wildcards) -> str | None:
        return self._batches.get(wildcards.job)

    @cached_property
    def _batches(self) -> dict[str, str]:
        groups = self.workflow.group_settings
        if not (groups and groups.group_components.get(BATCH, 1) > 1 and self.on_cluster):
            return {}
        batches = pack(
            self.job_resources.plan, lambda job: self.job_resources.minutes(job, batched=True)
        )
        # Snakemake joins a group's unconnected jobs only as `group-components` says for its name.
        self.workflow.parent_groupids.update(dict.fromkeys(batches.values(), BATCH))
        # A batch's jobs run in turn. Were they taken for parallel, their GPUs would be added up.
        self.workflow.register_resource("turn", 1)
        return batches

    def _turn(self, wildcards: Wildcards) -> int | None:
        return 1 if self.batch(wildcards) else None

    def _runtime(self, wildcards: Wildcards, attempt: int) -> int:
        """A job's minutes: more at each attempt, but within `max_minutes` for its submission."""
        plan, batch = self.job_resources.plan, self.batch(wildcards)
        own = self.job_resources.minutes(plan.jobs[wildcards.job], bool(batch))
        whole = self._batch_minutes[batch] if batch else own
        return min(attempt * own, own * plan.suite.max_minutes // whole)

    @cached_property
    def _batch_minutes(self) -> Counter[str]:
        minutes, jobs = Counter[str](), self.job_resources.plan.jobs
        for name, batch in self._batches.items():
            minutes[batch] += self.job_resources.minutes(jobs[name], batched=True)
        return minutes

    def _gpu_slot(self, wildcards: Wildcards) -> int | None:
        """The slots that a job takes on this machine's cards. A cluster's job takes none."""
        return 1 if self.job_resources.gpu_slots and self.workflow.local_exec else None
