"""Passes the shared and the evaluation samples through each device's trained head."""

from pathlib import Path

from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view, shared_rows, view_file, write_view
from cefi.core.storage import Array
from cefi.models.training import infer


def run(task: Task) -> Record:
    rows, devices = shared_rows(task), len(task.record("partition")["class_counts"])
    is_kept = task.values["keep_features"]
    if is_kept:
        _write_views(task, rows, task.folder, devices)
    else:
        for device in range(devices):  # an earlier run's
            view_file(task.folder, device).unlink(missing_ok=True)
    return {"devices": devices, "shared": len(rows), "is_kept": is_kept}


def features_folder(task: Task) -> Path:
    """The folder of the devices' features, for a later job.

    Where the cache does not keep them, they are computed here, and last as long as this job.
    """
    record = task.record("features")
    if record["is_kept"]:
        return task.one("features")
    folder, devices = task.scratch / "features", record["devices"]
    if not view_file(folder, devices - 1).exists():
        _write_views(task, task.array("features", "shared_rows"), folder, devices)
    return folder


def read_features(task: Task, device: int, part: str) -> Array:
    return read_view(features_folder(task), device, part)


def _write_views(task: Task, shared: Array, folder: Path, devices: int) -> None:
    device_data = DeviceData(task)
    inputs = {
        "shared": task.tensor(task.array("shared_dataset", "inputs")[shared]),
        "evaluation": task.tensor(device_data.raw[task.array("split", "evaluation")]),
    }
    for device in range(devices):
        head = device_data.trained_model(device, device_data.labelled(device)[0]).head
        parts = {part: infer(head, samples).cpu().numpy() for part, samples in inputs.items()}
        write_view(folder, device, **parts)
