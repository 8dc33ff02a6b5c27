"""Saves which rows are private, shared, and for evaluation."""

import numpy as np

from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.storage import write_arrays
from cefi.data.partitions.split import split_rows, strata


def run(task: Task) -> Record:
    data, settings = task.record("dataset"), task.settings.split
    groups = task.array("dataset", "groups") if data["has_groups"] else None
    labels, is_test = task.array("dataset", "labels"), task.array("dataset", "is_test")
    kinds, whole = (strata(labels, groups), None) if data.get("site_names") else (labels, groups)
    persons = task.array("dataset", "persons") if data.get("has_persons") else None
    evaluate_on = task.values["evaluate_on"]
    rows = split_rows(kinds, is_test, whole, evaluate_on, settings, task.seed, persons)

    if max(settings.shared_without, default=0) >= (classes := len(data["class_names"])):
        raise CefiError(f"split.shared_without must hold class numbers from 0 to {classes - 1}")
    rows["shared"] = rows["shared"][~np.isin(labels[rows["shared"]], settings.shared_without)]
    if len(rows["shared"]) < 2:
        raise CefiError("split.shared_without leaves fewer than 2 shared samples")
    write_arrays(task.folder / "arrays.npz", rows)
    return {"sizes": {name: len(part) for name, part in rows.items()}}
