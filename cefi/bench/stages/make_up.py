"""For sites that have no shared set: each makes rows up, as the library has them do."""

import warnings

import numpy as np

from cefi.adapters.made_up.owner import TableOwner
from cefi.adapters.made_up.parts import Part
from cefi.adapters.made_up.units import Union
from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiWarning
from cefi.core.storage import write_arrays
from cefi.methods.cefi_auto.sending import made_up_rows


def run(task: Task) -> Record:
    """Saves the shared set, and each device's stand-ins, from which the default's message comes."""
    data, owners = DeviceData(task), []
    for device in range(len(task.record("partition")["class_counts"])):
        inputs, labels = (part.cpu().numpy() for part in data.labelled(device))
        owners.append(TableOwner(inputs, labels, f"{task.seed} {device}".encode()))
    most, noise = made_up_rows(len(owners)), task.settings.auto.noise
    parts = [part for owner in owners if (part := owner.make_up(most, noise))]
    table = Union([Part.of(part) for part in parts]).seen_from(None)
    rows = table.reindex(columns=owners[0].own.columns, fill_value=0).to_numpy(np.float32)
    arrays = {"inputs": rows, "shared": np.arange(len(rows))}
    for device, owner in enumerate(owners):
        with warnings.catch_warnings(action="ignore", category=CefiWarning):
            owner.adopt(parts)
        inputs, labels, counts = owner.stand_ins(data.classes)
        arrays[f"stand_ins_{device}"] = inputs.astype(np.float32) if len(labels) else rows[:0]
        arrays |= {f"labels_{device}": labels, f"counts_{device}": counts}
    write_arrays(task.folder / "arrays.npz", arrays)
    return {"is_made_up": True, **{key: data.data[key] for key in ("modality", "shape")}}
