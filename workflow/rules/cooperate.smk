rule align:
    """Fit the CE layers."""
    input:
        flow.inputs,
    output:
        "results/cache/align/{job}/record.json",
    log:
        "results/logs/align/{job}.log",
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
        "align {wildcards.job}"
    shell:
        RUN_JOB


rule cooperate:
    """Fit the output layers, and answer from every origin."""
    input:
        flow.inputs,
    output:
        "results/cache/cooperate/{job}/record.json",
    log:
        "results/logs/cooperate/{job}.log",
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
        "cooperate {wildcards.job}"
    shell:
        RUN_JOB
