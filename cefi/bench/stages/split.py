"""Saves which rows are private, shared, and for evaluation."""

import numpy as np

from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.storage import write_arrays
from cefi.data.partitions.newcomer import site_at, without_site
from cefi.data.partitions.split import split_rows, strata


def run(task: Task) -> Record:
    data, settings = task.record("dataset"), task.settings.split
    groups = task.array("dataset", "groups") if data["has_groups"] else None
    labels, is_test = task.array("dataset", "labels"), task.array("dataset", "is_test")
    kinds, whole = (strata(labels, groups), None) if data.get("site_names") else (labels, groups)
    persons = task.array("dataset", "persons") if data.get("has_persons") else None
    evaluate_on = task.values["evaluate_on"]
    rows = split_rows(kinds, is_test, whole, evaluate_on, settings, task.seed, persons)

    record = Record()
    if "held_out_site" in task.values["split"]:
        if groups is None:
            raise CefiError("split.held_out_site needs a data set with sites")
        place = task.values["split"]["held_out_site"]
        site = site_at(place, groups[rows["private"]])
        rows = without_site(rows, groups == site, settings.newcomer_rows, task.seed)
        record = {"newcomer": place, "held_out_group": site}

    if max(settings.shared_without, default=0) >= (classes := len(data["class_names"])):
        raise CefiError(f"split.shared_without must hold class numbers from 0 to {classes - 1}")
    rows["shared"] = rows["shared"][~np.isin(labels[rows["shared"]], settings.shared_without)]
    if len(rows["shared"]) < 2:
        raise CefiError(
            "split.shared_without or split.held_out_site leaves fewer than 2 shared samples"
        )
    write_arrays(task.folder / "arrays.npz", rows)
    return record | {"sizes": {name: len(part) for name, part in rows.items()}}
