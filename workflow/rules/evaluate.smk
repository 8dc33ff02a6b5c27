rule score:
    """Apply the ensemble rules and score every method of a cell."""
    input:
        commands.inputs,
    output:
        "results/cache/score/{job}/record.json",
    log:
        "results/logs/score/{job}.log",
    group:
        scheduling.batch
    conda:
        REPORT_ENV
    resources:
        **scheduling.on_cpu,
    params:
        task=commands.task,
    message:
        "score {wildcards.job}"
    shell:
        RUN_JOB


rule analyse:
    """Measure what accuracy does not show."""
    input:
        commands.inputs,
    output:
        "results/cache/analyse/{job}/record.json",
    log:
        "results/logs/analyse/{job}.log",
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
        "analyse {wildcards.job}"
    shell:
        RUN_JOB
