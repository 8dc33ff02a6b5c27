rule weights:
    """Find or download a frozen encoder."""
    input:
        flow.inputs,
    output:
        "results/cache/weights/{job}/record.json",
    log:
        "results/logs/weights/{job}.log",
    localrule: True
    conda:
        TRAIN_ENV
    params:
        task=flow.task,
    message:
        "weights {wildcards.job}"
    shell:
        RUN_JOB


rule encode:
    """Pass a data set through a frozen encoder."""
    input:
        flow.inputs,
    output:
        "results/cache/encode/{job}/record.json",
    log:
        "results/logs/encode/{job}.log",
    conda:
        TRAIN_ENV
    threads: flow.threads
    resources:
        mem_mb=flow.mem_mb,
        runtime=flow.runtime,
        gpu=flow.gpus,
    params:
        task=flow.task,
    message:
        "encode {wildcards.job}"
    shell:
        RUN_JOB


rule gather:
    """Pick each device's view out of its encoding."""
    input:
        flow.inputs,
    output:
        "results/cache/gather/{job}/record.json",
    log:
        "results/logs/gather/{job}.log",
    conda:
        REPORT_ENV
    resources:
        mem_mb=flow.mem_mb,
        runtime=flow.runtime,
    params:
        task=flow.task,
    message:
        "gather {wildcards.job}"
    shell:
        RUN_JOB
