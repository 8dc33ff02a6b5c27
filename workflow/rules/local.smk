rule local_models:
    """Train the devices' local models."""
    input:
        flow.inputs,
    output:
        "results/cache/local/{job}/record.json",
    log:
        "results/logs/local/{job}.log",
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
        "local {wildcards.job}"
    shell:
        RUN_JOB


rule features:
    """Take each device's view through its trained head."""
    input:
        flow.inputs,
    output:
        "results/cache/features/{job}/record.json",
    log:
        "results/logs/features/{job}.log",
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
        "features {wildcards.job}"
    shell:
        RUN_JOB
