"""Saves which device holds each private row, and refuses a split that cannot be trained on."""

import numpy as np

from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.data.partitions.assign import Request, degeneracy, owners, partition_rng


def run(task: Task) -> Record:
    data, rows = task.record("dataset"), task.array("split", "private")
    labels, fine = (task.array("dataset", name)[rows] for name in ("labels", "fine_labels"))
    classes, devices = len(data["class_names"]), task.values["devices"]
    request = Request(
        labels,
        classes,
        devices,
        partition_rng(task.seed),
        fine if data["has_fine_labels"] else None,
        task.settings.partition,
    )
    owner = owners(request, task.values["arguments"])
    own = {f"device_{device}": rows[owner == device] for device in range(devices)}
    write_arrays(task.folder / "arrays.npz", own)
    counts = [np.bincount(labels[owner == k], minlength=classes).tolist() for k in range(devices)]
    return {"class_counts": counts, "marks": degeneracy(task.values["arguments"], counts)}
