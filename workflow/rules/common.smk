from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from cefi.core.errors import CefiError
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.resources import Demands
from cefi.bench.workflow.scheduling import Scheduling
from cefi.core.paths import bundled
from cefi.bench.plan.plan import load_plan

try:
    plan = load_plan(config, workflow.config_settings.configfiles)
except CefiError as error:
    raise WorkflowError(str(error)) from None

use_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
commands = Commands(plan)
demands = Demands(plan, use_conda, workflow.resource_settings.cores)
scheduling = Scheduling(workflow, demands)
on_cluster = scheduling.on_cluster
TRAIN_ENV, REPORT_ENV = scheduling.train_environment, str(bundled("envs/report.yaml"))


# Each submission has its own turns.
resource_scopes:
    turn="local",


shell.prefix(demands.shell_prefix())
RUN_JOB = "launch job {params.task:q} --threads {threads} --log {log:q}"
COLLECT = "launch collect {params.suite:q} {params.results:q} --log {log:q}"
REPORT = "launch report {params.results:q} {params.reports:q} --log {log:q}"
