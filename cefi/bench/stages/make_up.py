"""For sites that have no shared set: each makes rows up, as the library has them do."""

import numpy as np

from cefi.adapters.made_up import make_up, shared_set
from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.methods.cefi_auto.sending import made_up_rows


def run(task: Task) -> Record:
    data, parts = DeviceData(task), []
    devices = len(task.record("partition")["class_counts"])
    for device in range(devices):
        inputs, labels = (part.cpu().numpy() for part in data.labelled(device))
        key = f"{task.seed} {device}".encode()
        parts.append(make_up(inputs, labels.astype(str).tolist(), made_up_rows(devices), key))
    rows = shared_set([part for part in parts if part], inputs, None).astype(np.float32)
    write_arrays(task.folder / "arrays.npz", {"inputs": rows, "shared": np.arange(len(rows))})
    return {key: data.data[key] for key in ("modality", "shape")}
