rule score:
    """Apply the ensemble rules and score every method of a cell."""
    input:
        flow.inputs,
    output:
        "results/cache/score/{job}/record.json",
    log:
        "results/logs/score/{job}.log",
    conda:
        REPORT_ENV
    resources:
        mem_mb=flow.mem_mb,
        runtime=flow.runtime,
    params:
        task=flow.task,
    message:
        "score {wildcards.job}"
    shell:
        RUN_JOB


rule analyse:
    """Measure what accuracy does not show."""
    input:
        flow.inputs,
    output:
        "results/cache/analyse/{job}/record.json",
    log:
        "results/logs/analyse/{job}.log",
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
        "analyse {wildcards.job}"
    shell:
        RUN_JOB
