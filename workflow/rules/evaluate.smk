rule score:
    """Apply the ensemble rules and score every method of a cell."""
    input:
        commands.inputs,
    output:
        "results/cache/score/{job}/record.json",
    log:
        "results/logs/score/{job}.log",
    conda:
        REPORT_ENV
    resources:
        mem_mb=demands.mem_mb,
        runtime=demands.runtime,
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
        "analyse {wildcards.job}"
    shell:
        RUN_JOB
