rule federate:
    """Train a server model by federated learning."""
    input:
        commands.inputs,
    output:
        "results/cache/federate/{job}/record.json",
    log:
        "results/logs/federate/{job}.log",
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
        "federate {wildcards.job}"
    shell:
        RUN_JOB
