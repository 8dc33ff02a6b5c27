# The steps of a suite, in their order. Each runs the module of its name in cefi/bench/stages.
# A step runs on the submitting host, on any node, or on a node with a GPU.
STEPS = [
    ("fetch", "host", TRAIN_ENV, "Find or download a data set's files."),
    ("dataset", "cpu", TRAIN_ENV, "Read a data set into arrays."),
    ("split", "host", REPORT_ENV, "Set the shared and the evaluation samples aside."),
    ("partition", "host", REPORT_ENV, "Deal the private samples to the devices."),
    ("make_up", "cpu", TRAIN_ENV, "Make up a shared set, for sites that have none."),
    ("weights", "host", TRAIN_ENV, "Find or download a frozen encoder."),
    ("encode", "gpu", TRAIN_ENV, "Pass a data set through a frozen encoder."),
    ("gather", "cpu", REPORT_ENV, "Pick each device's view out of its encoding."),
    ("local", "gpu", TRAIN_ENV, "Train the devices' local models."),
    ("features", "gpu", TRAIN_ENV, "Take each device's view through its trained head."),
    ("align", "gpu", TRAIN_ENV, "Fit the CE layers."),
    ("cooperate", "gpu", TRAIN_ENV, "Fit a method, and answer from every origin."),
    ("federate", "gpu", TRAIN_ENV, "Train a server model by federated learning."),
    ("analyse", "gpu", TRAIN_ENV, "Measure what accuracy does not show."),
    ("score", "cpu", REPORT_ENV, "Apply the ensemble rules, and score every method of a cell."),
]
RESOURCES = {"host": {}, "cpu": scheduling.on_cpu, "gpu": scheduling.on_gpu}


for step, place, environment, purpose in STEPS:

    rule:
        name:
            {"local": "local_models"}.get(step, step)
        input:
            job_inputs,
        output:
            f"results/cache/{step}/{{job}}/record.json",
        log:
            f"results/logs/{step}/{{job}}.log",
        group:
            None if place == "host" else scheduling.batch
        localrule: place == "host"
        conda:
            environment
        threads: job_resources.threads if place == "gpu" else 1
        resources:
            **RESOURCES[place],
        params:
            task=commands.task,
        message:
            f"{step} {{wildcards.job}}: {purpose}"
        shell:
            "launch job {params.task:q} --threads {threads} --log {log:q}"
