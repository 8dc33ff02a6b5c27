"""Passes the shared and the evaluation samples through each device's trained head."""

from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import shared_rows, write_view
from cefi.models.training import infer


def run(task: Task) -> Record:
    device_data, rows = DeviceData(task), shared_rows(task)
    inputs = {
        "shared": task.tensor(task.array("shared_dataset", "inputs")[rows]),
        "evaluation": task.tensor(device_data.raw[task.array("split", "evaluation")]),
    }
    devices = len(task.record("partition")["class_counts"])
    for device in range(devices):
        head = device_data.trained_model(device, device_data.labelled(device)[0]).head
        parts = {part: infer(head, samples).cpu().numpy() for part, samples in inputs.items()}
        write_view(task.folder, device, **parts)
    return {"devices": devices, "shared": len(rows)}
