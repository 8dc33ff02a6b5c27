"""Passes the shared and the evaluation samples through each device's trained head."""

from cefi.bench.stages.holdings import Holdings
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import shared_rows, write_view
from cefi.models.training import infer


def run(task: Task) -> Record:
    holdings, rows = Holdings(task), shared_rows(task)
    inputs = {
        "shared": task.tensor(task.array("shared_dataset", "inputs")[rows]),
        "evaluation": task.tensor(holdings.raw[task.array("split", "evaluation")]),
    }
    devices = len(task.record("partition")["class_counts"])
    for device in range(devices):
        head = holdings.trained_model(device, holdings.labelled(device)[0]).head
        parts = {part: infer(head, samples).cpu().numpy() for part, samples in inputs.items()}
        write_view(task.folder, device, **parts)
    return {"devices": devices, "shared": len(rows)}
