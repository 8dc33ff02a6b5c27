rule align:
    """Fit the CE layers."""
    input:
        commands.inputs,
    output:
        "results/cache/align/{job}/record.json",
    log:
        "results/logs/align/{job}.log",
    group:
        scheduling.batch
    conda:
        TRAIN_ENV
    threads: demands.threads
    resources:
        **scheduling.on_gpu,
    params:
        task=commands.task,
    message:
        "align {wildcards.job}"
    shell:
        RUN_JOB


rule cooperate:
    """Fit the output layers, and answer from every origin."""
    input:
        commands.inputs,
    output:
        "results/cache/cooperate/{job}/record.json",
    log:
        "results/logs/cooperate/{job}.log",
    group:
        scheduling.batch
    conda:
        TRAIN_ENV
    threads: demands.threads
    resources:
        **scheduling.on_gpu,
    params:
        task=commands.task,
    message:
        "cooperate {wildcards.job}"
    shell:
        RUN_JOB
