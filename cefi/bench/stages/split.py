"""Saves which rows are private, shared, and for evaluation."""

from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.data.partitions.split import split_rows


def run(task: Task) -> Record:
    groups = task.array("dataset", "groups") if task.record("dataset")["has_groups"] else None
    labels, is_test = task.array("dataset", "labels"), task.array("dataset", "is_test")
    evaluate_on = task.values["evaluate_on"]
    rows = split_rows(labels, is_test, groups, evaluate_on, task.settings.split, task.seed)
    write_arrays(task.folder / "arrays.npz", rows)
    return {"sizes": {name: len(part) for name, part in rows.items()}}
