from snakemake.exceptions import WorkflowError

from cefi.bench.workflow.reruns import rerun_by_contents
from cefi.bench.workflow.summary import announce, report_what_finished

rerun_by_contents(workflow, commands, WorkflowError)


onstart:
    # The default of 100 jobs a second never binds here. But under any limit, Snakemake plans all
    # the waiting jobs again each second, once for every job that has ended. That takes a fifth of
    # two cores in config/cpu.yaml (benchmarks/scheduler.py).
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1) and not on_cluster:
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    announce(commands)


onerror:
    if workflow.execution_settings.keep_going:
        prefix = workflow.deployment_settings.conda_prefix or ".snakemake/conda"
        flags = ["--use-conda", "--conda-prefix", str(prefix)] if use_conda else []
        report_what_finished(commands, workflow.main_snakefile, flags)
