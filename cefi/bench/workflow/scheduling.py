"""What the rules tell Snakemake's scheduler, here and on a cluster.

Snakemake reads the Snakefile before it knows its executor. So whatever depends on that is a
function, which it calls as it plans.
"""

from functools import cached_property
from typing import Any

from cefi.bench.workflow.batches import pack
from cefi.bench.workflow.commands import Wildcards
from cefi.bench.workflow.resources import Demands

BATCH = "batch"  # the name under a profile's `group-components` that turns batches on


class Scheduling:
    def __init__(self, workflow: Any, demands: Demands) -> None:
        self.workflow, self.demands = workflow, demands
        self._cores = workflow.resource_settings.cores  # Snakemake sets it to 1 where no job runs
        if demands.gpu_slots and "gpu_slot" not in workflow.global_resources:
            workflow.register_resource("gpu_slot", demands.gpu_slots)
        self.on_cpu = {"mem_mb": demands.mem_mb, "runtime": self._runtime, "turn": self._turn}
        self.on_gpu = {**self.on_cpu, "gpu": demands.gpus, "gpu_slot": self._gpu_slot}

    @property
    def on_cluster(self) -> bool:
        workflow, nodes = self.workflow, self.workflow.resource_settings.nodes
        # A dry run, or one that only makes environments, has no executor to go by.
        is_planned = self._cores is None or (workflow.dryrun and self._cores != nodes)
        would_submit = nodes is not None and is_planned
        return bool(workflow.remote_exec or not workflow.local_exec or would_submit)

    def train_environment(self, wildcards: object) -> str:
        return self.demands.train_environment(self.on_cluster)

    def batch(self, wildcards: Wildcards) -> str | None:
        return self._batches.get(wildcards.job)

    @cached_property
    def _batches(self) -> dict[str, str]:
        groups = self.workflow.group_settings
        if not (groups and groups.group_components.get(BATCH, 1) > 1 and self.on_cluster):
            return {}
        batches = pack(self.demands.plan, lambda job: self.demands.minutes(job, batched=True))
        # Snakemake joins a group's unconnected jobs only as `group-components` says for its name.
        self.workflow.parent_groupids.update(dict.fromkeys(batches.values(), BATCH))
        # A batch's jobs run in turn. Were they taken for parallel, their GPUs would be added up.
        self.workflow.register_resource("turn", 1)
        return batches

    def _turn(self, wildcards: Wildcards) -> int | None:
        return 1 if self.batch(wildcards) else None

    def _runtime(self, wildcards: Wildcards, attempt: int) -> int:
        return self.demands.runtime(wildcards, attempt, batched=bool(self.batch(wildcards)))

    def _gpu_slot(self, wildcards: Wildcards) -> int | None:
        """A cluster's jobs take none of the cards of the machine that submits them."""
        return 1 if self.demands.gpu_slots and self.workflow.local_exec else None
