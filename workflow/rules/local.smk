rule local_models:
    """Train the devices' local models."""
    input:
        commands.inputs,
    output:
        "results/cache/local/{job}/record.json",
    log:
        "results/logs/local/{job}.log",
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
        "features {wildcards.job}"
    shell:
        RUN_JOB
