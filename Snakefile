# The cefi benchmark. Choose a suite with --configfile; the default is config/quick.yaml.

import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

min_version("9.27")

# In a checkout, the library need not be installed.
if Path(workflow.basedir, "cefi").is_dir():
    sys.path.insert(0, str(workflow.basedir))

from cefi.errors import CefiError
from cefi.plan.ending import announce, report_what_finished
from cefi.plan.flow import Flow
from cefi.plan.plan import load_plan

try:
    plan = load_plan(config, workflow.config_settings.configfiles)
except CefiError as error:
    raise WorkflowError(str(error)) from None

use_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
flow = Flow(plan, use_conda)

# A cluster's login node has no GPU by which conda could tell that CUDA builds are wanted.
on_cluster = workflow.remote_exec or workflow.resource_settings.nodes is not None
TRAIN_ENV, REPORT_ENV = flow.environments(on_cluster)

# Commands call this function, so that moving the interpreter or choosing a device reruns nothing.
shell.prefix(flow.shell_prefix())
RUN_JOB = "launch job {params.task:q} --threads {threads} --log {log:q}"
COLLECT = "launch collect {params.suite:q} {params.results:q} --log {log:q}"
REPORT = "launch report {params.results:q} {params.reports:q} --log {log:q}"


report: "workflow/report/workflow.rst"


include: "workflow/rules/data.smk"
include: "workflow/rules/encode.smk"
include: "workflow/rules/local.smk"
include: "workflow/rules/cooperate.smk"
include: "workflow/rules/federate.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
        # Without these, Snakemake would take the published results for a finished run.
        flow.last_records(),


onstart:
    # The default of 100 jobs a second never binds here. But under any limit, Snakemake plans all
    # the waiting jobs again each second, once for every job that has ended.
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1) and not on_cluster:
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    announce(flow)


onerror:
    if workflow.execution_settings.keep_going:
        prefix = workflow.deployment_settings.conda_prefix or ".snakemake/conda"
        flags = ["--use-conda", "--conda-prefix", str(prefix)] if use_conda else []
        report_what_finished(flow, workflow.main_snakefile, flags)
