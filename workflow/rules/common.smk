from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from cefi.core.errors import CefiError
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.resources import Demands
from cefi.bench.plan.plan import load_plan

try:
    plan = load_plan(config, workflow.config_settings.configfiles)
except CefiError as error:
    raise WorkflowError(str(error)) from None

use_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
commands, demands = Commands(plan), Demands(plan, use_conda)

# A cluster's login node has no GPU by which conda could tell that CUDA builds are wanted.
on_cluster = workflow.remote_exec or workflow.resource_settings.nodes is not None
TRAIN_ENV, REPORT_ENV = demands.environments(on_cluster)

# Commands call this function, so that moving the interpreter or choosing a device reruns nothing.
shell.prefix(demands.shell_prefix())
RUN_JOB = "launch job {params.task:q} --threads {threads} --log {log:q}"
COLLECT = "launch collect {params.suite:q} {params.results:q} --log {log:q}"
REPORT = "launch report {params.results:q} {params.reports:q} --log {log:q}"
