rule federate:
    """Train a server model by federated learning."""
    input:
        flow.inputs,
    output:
        "results/cache/federate/{job}/record.json",
    log:
        "results/logs/federate/{job}.log",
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
        "federate {wildcards.job}"
    shell:
        RUN_JOB
