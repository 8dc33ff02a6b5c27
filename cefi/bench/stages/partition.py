"""Saves which device holds each private row, and refuses a split that cannot be trained on."""

import numpy as np

from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.storage import write_arrays
from cefi.data.catalogue import NATURAL
from cefi.data.partitions.assign import Request, degeneracy, owners, partition_rng
from cefi.data.partitions.newcomer import owners_with_newcomer


def run(task: Task) -> Record:
    data, rows = task.record("dataset"), task.array("split", "private")
    labels, fine = (task.array("dataset", name)[rows] for name in ("labels", "fine_labels"))
    classes, devices = len(data["class_names"]), task.values["devices"]
    groups = task.array("dataset", "groups") if data["has_groups"] else None
    request = Request(
        labels,
        classes,
        devices,
        partition_rng(task.seed),
        fine if data["has_fine_labels"] else None,
        task.settings.partition,
        None if groups is None else groups[rows],
    )
    persons = task.array("dataset", "persons")[rows] if data.get("has_persons") else None
    split = task.record("split")
    if (newcomer := split.get("newcomer")) is None:
        owner = owners(request, task.values["arguments"], persons)
    else:
        owner = owners_with_newcomer(request, split["held_out_group"])
    own = {f"device_{device}": rows[owner == device] for device in range(devices)}
    counts = [np.bincount(labels[owner == k], minlength=classes).tolist() for k in range(devices)]
    record: Record = {"class_counts": counts, "marks": degeneracy(task.values["arguments"], counts)}
    if bad := task.values.get("partition", {}).get("bad_peers"):
        fault = task.settings.partition.fault
        if fault == "wrong_units" and data["modality"] == "text":
            raise CefiError("text has no units, so choose another partition.fault")
        record["faults"] = [None] * (devices - bad) + [fault] * bad
    if groups is not None and task.values["arguments"] == NATURAL:
        asked = groups[task.array("split", "evaluation")]
        held = [
            [split["held_out_group"]]
            if device == newcomer
            else np.unique(groups[own_rows]).tolist()
            for device, own_rows in enumerate(own.values())
        ]
        own["at_site"] = np.stack([np.isin(asked, sites) for sites in held])
        record["has_sites"], names = True, dict(enumerate(data["site_names"]))
        record["sites"] = [", ".join(names.get(s, str(s)) for s in sites) for sites in held]
        if (sites := len(np.unique(groups[rows]))) > devices:
            record["marks"].append(f"{sites} sites on {devices} devices")
    write_arrays(task.folder / "arrays.npz", own)
    return record
