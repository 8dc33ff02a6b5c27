rule federate:
    """Train a server model by federated learning."""
    input:
        commands.inputs,
    output:
        "results/cache/federate/{job}/record.json",
    log:
        "results/logs/federate/{job}.log",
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
        "federate {wildcards.job}"
    shell:
        RUN_JOB
