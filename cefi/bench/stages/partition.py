"""Saves which device holds each private row, and refuses a split that cannot be trained on."""

import numpy as np

from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.core.storage import write_arrays
from cefi.data.partitions.assign import Request


def run(task: Task) -> Record:
    data, rows = task.record("dataset"), task.array("split", "private")
    labels, fine = (task.array("dataset", name)[rows] for name in ("labels", "fine_labels"))
    classes, devices = len(data["class_names"]), task.values["devices"]
    rng = np.random.default_rng(derive(task.seed, "partition"))
    request = Request(
        labels,
        classes,
        devices,
        rng,
        fine if data["has_fine_labels"] else None,
        task.settings.partition,
    )
    arguments = dict(task.values["arguments"])
    owner = np.asarray(resolve(arguments.pop("function"))(request, **arguments))
    if owner.shape != rows.shape or not np.isin(owner, range(devices)).all():
        raise CefiError(f"a partition must give each sample a device from 0 to {devices - 1}")

    own = {f"device_{device}": rows[owner == device] for device in range(devices)}
    for device, part in enumerate(own.values()):
        if len(part) < 2:
            raise CefiError(
                f"device {device} would hold {len(part)} samples, and training needs 2. "
                "Use fewer devices, more data, or another partition."
            )
    write_arrays(task.folder / "arrays.npz", own)
    counts = [np.bincount(labels[owner == k], minlength=classes).tolist() for k in range(devices)]
    return {"class_counts": counts}
