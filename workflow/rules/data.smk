rule fetch:
    """Find or download a data set's files."""
    input:
        commands.inputs,
    output:
        "results/cache/fetch/{job}/record.json",
    log:
        "results/logs/fetch/{job}.log",
    localrule: True
    conda:
        TRAIN_ENV
    params:
        task=commands.task,
    message:
        "fetch {wildcards.job}"
    shell:
        RUN_JOB


rule dataset:
    """Read a data set into arrays."""
    input:
        commands.inputs,
    output:
        "results/cache/dataset/{job}/record.json",
    log:
        "results/logs/dataset/{job}.log",
    conda:
        TRAIN_ENV
    resources:
        **scheduling.on_cpu,
    params:
        task=commands.task,
    message:
        "dataset {wildcards.job}"
    shell:
        RUN_JOB


rule split:
    """Set the shared and the evaluation samples aside."""
    input:
        commands.inputs,
    output:
        "results/cache/split/{job}/record.json",
    log:
        "results/logs/split/{job}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        task=commands.task,
    message:
        "split {wildcards.job}"
    shell:
        RUN_JOB


rule partition:
    """Deal the private samples to the devices."""
    input:
        commands.inputs,
    output:
        "results/cache/partition/{job}/record.json",
    log:
        "results/logs/partition/{job}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        task=commands.task,
    message:
        "partition {wildcards.job}"
    shell:
        RUN_JOB
