"""What the rules tell Snakemake's scheduler, here and on a cluster.

Only this file touches Snakemake's `workflow` object. Batches and the lifting of its rate limit have
no public form, so pyproject.toml bounds its version, and a test checks both.

Snakemake reads the Snakefile before it knows its executor. So whatever depends on that is a
function, which it calls as it plans.
"""

import os
from collections import Counter
from functools import cached_property
from typing import Any

from cefi.bench.plan.placement import ON_CLUSTER
from cefi.bench.workflow.batches import pack
from cefi.bench.workflow.commands import Wildcards
from cefi.bench.workflow.resources import JobResources

BATCH = "batch"  # the name under a profile's `group-components` that turns batches on


def note_cluster(workflow: Any) -> None:
    """Before any job is named. On one machine, `--jobs` is the number of cores."""
    limits = workflow.resource_settings
    if limits.nodes not in (None, limits.cores):
        os.environ[ON_CLUSTER] = "1"


class Scheduling:
    def __init__(self, workflow: Any, job_resources: JobResources) -> None:
        self.workflow, self.job_resources = workflow, job_resources
        self._cores = workflow.resource_settings.cores  # Snakemake sets it to 1 where no job runs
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
        """Not under `--rerun-triggers mtime`."""
        return any(trigger.name in ("CODE", "PARAMS") for trigger in self.workflow.rerun_triggers)

    @property
    def on_cluster(self) -> bool:
        workflow, nodes = self.workflow, self.workflow.resource_settings.nodes
        # A dry run, or one that only makes environments, has no executor to go by.
        is_planned = self._cores is None or (workflow.dryrun and self._cores != nodes)
        would_submit = nodes is not None and is_planned
        return bool(workflow.remote_exec or not workflow.local_exec or would_submit)

    def lift_rate_limit(self) -> None:
        """The default of 100 jobs a second never binds here, and no flag removes it.

        Under any limit, Snakemake plans all the waiting jobs again each second, once for every job
        that has ended. benchmarks/scheduler.py shows what that costs.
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
        """More at each attempt, but no submission asks for what would queue for ever."""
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
        """A cluster's jobs take none of the cards of the machine that submits them."""
        return 1 if self.job_resources.gpu_slots and self.workflow.local_exec else None
