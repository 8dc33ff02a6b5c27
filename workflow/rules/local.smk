rule local_models:
    """Train the devices' local models."""
    input:
        commands.inputs,
    output:
        "results/cache/local/{job}/record.json",
    log:
        "results/logs/local/{job}.log",
    conda:
        TRAIN_ENV
    threads: demands.threads
    resources:
        mem_mb=demands.mem_mb,
        runtime=demands.runtime,
        gpu=demands.gpus,
    params:
        task=commands.task,
    message:
        "local {wildcards.job}"
    shell:
        RUN_JOB


rule features:
    """Take each device's view through its trained head."""
    input:
        commands.inputs,
    output:
        "results/cache/features/{job}/record.json",
    log:
        "results/logs/features/{job}.log",
    conda:
        TRAIN_ENV
    threads: demands.threads
    resources:
        mem_mb=demands.mem_mb,
        runtime=demands.runtime,
        gpu=demands.gpus,
    params:
        task=commands.task,
    message:
        "features {wildcards.job}"
    shell:
        RUN_JOB
