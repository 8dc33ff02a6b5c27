rule weights:
    """Find or download a frozen encoder."""
    input:
        commands.inputs,
    output:
        "results/cache/weights/{job}/record.json",
    log:
        "results/logs/weights/{job}.log",
    localrule: True
    conda:
        TRAIN_ENV
    params:
        task=commands.task,
    message:
        "weights {wildcards.job}"
    shell:
        RUN_JOB


rule encode:
    """Pass a data set through a frozen encoder."""
    input:
        commands.inputs,
    output:
        "results/cache/encode/{job}/record.json",
    log:
        "results/logs/encode/{job}.log",
    conda:
        TRAIN_ENV
    threads: demands.threads
    resources:
        **scheduling.on_gpu,
    params:
        task=commands.task,
    message:
        "encode {wildcards.job}"
    shell:
        RUN_JOB


rule gather:
    """Pick each device's view out of its encoding."""
    input:
        commands.inputs,
    output:
        "results/cache/gather/{job}/record.json",
    log:
        "results/logs/gather/{job}.log",
    group:
        scheduling.batch
    conda:
        REPORT_ENV
    resources:
        **scheduling.on_cpu,
    params:
        task=commands.task,
    message:
        "gather {wildcards.job}"
    shell:
        RUN_JOB
