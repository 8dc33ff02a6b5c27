from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from cefi.bench.plan.plan import load_plan
from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.reruns import MARKER, Reruns
from cefi.bench.workflow.resources import JobResources
from cefi.bench.workflow.scheduling import Scheduling, note_cluster
from cefi.bench.workflow.summary import announce, report_what_finished
from cefi.core.errors import CefiError
from cefi.core.paths import bundled

note_cluster(workflow)
try:
    plan = load_plan(config, workflow.config_settings.configfiles)
except CefiError as error:
    raise WorkflowError(str(error)) from None

use_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
commands = Commands(plan)
job_resources = JobResources(plan, use_conda, workflow.resource_settings.cores)
scheduling = Scheduling(workflow, job_resources)
reruns = Reruns(commands, scheduling)
TRAIN_ENV, REPORT_ENV = scheduling.train_environment, str(bundled("envs/report.yaml"))


def marker(output):
    return MARKER if output in reruns.outdated else ancient(MARKER)


def job_inputs(wildcards):
    job = plan.jobs[wildcards.job]
    return [*(parent.record for parent in job.parents), marker(job.record)]


# Each submission has its own turns.
resource_scopes:
    turn="local",


shell.prefix(job_resources.shell_prefix())
COLLECT = "launch collect {params.suite:q} {params.results:q} --log {log:q}"
REPORT = "launch report {params.results:q} {params.reports:q} --log {log:q}"


onstart:
    scheduling.lift_rate_limit()


onsuccess:
    announce(commands)


onerror:
    if workflow.execution_settings.keep_going:
        prefix = workflow.deployment_settings.conda_prefix or ".snakemake/conda"
        flags = ["--use-conda", "--conda-prefix", str(prefix)] if use_conda else []
        report_what_finished(commands, workflow.main_snakefile, flags)
