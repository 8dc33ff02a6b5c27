"""Reads a data set into arrays, makes a test split where it has none, and applies the limits."""

import sys
from itertools import compress
from pathlib import Path

import numpy as np

from cefi.bench.plan.inputs import source_files
from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.core.storage import write_arrays, write_json
from cefi.data.dataset import UNKNOWN, Dataset
from cefi.data.partitions.split import held_out, strata, stratified
from cefi.data.spec import DatasetSpec

TEST_FRACTION = 0.2


def run(task: Task) -> Record:
    data = _read(task)
    notes = list(data.notes)
    fraction = (task.values["options"] or {}).get("test_fraction", TEST_FRACTION)
    kinds = strata(data.labels, data.sites)
    is_test = held_out(kinds, data.is_test, fraction, notes, data.persons)

    kept = np.ones(len(is_test), bool)
    limits = task.settings.data
    for part, limit in ((~is_test, limits.train_limit), (is_test, limits.test_limit)):
        if limit and limit < part.sum():
            rng = np.random.default_rng(derive(0, "limit"))
            kept[part] = ~stratified(data.labels[part], 1 - limit / part.sum(), rng)

    labels = data.labels.astype(np.int64)
    fine = labels if data.fine_labels is None else data.fine_labels.astype(np.int64)
    inputs = data.inputs
    inputs = np.ascontiguousarray(inputs, np.float32 if inputs.dtype.kind == "f" else None)
    columns = {
        "inputs": inputs,
        "labels": labels,
        "is_test": is_test,
        "fine_labels": np.where(labels == UNKNOWN, UNKNOWN, fine),
        **({} if data.groups is None else {"groups": data.groups}),
        **({} if data.persons is None else {"persons": data.persons}),
    }
    if not kept.all():
        columns = {name: rows[kept] for name, rows in columns.items()}
    write_arrays(task.folder / "arrays.npz", columns)
    if data.texts is not None:
        write_json(task.folder / "texts.json", list(compress(data.texts, kept)))
    for note in data.notes:
        print(f"Note on the data: {note}", file=sys.stderr)
    return {
        "modality": data.modality,
        "class_names": [str(name) for name in data.class_names],
        "shape": inputs.shape[1:],
        "sample_bytes": inputs[0].nbytes,
        "size": [int((kept & ~is_test).sum()), int((kept & is_test).sum())],
        "is_limited": not kept.all(),
        "has_fine_labels": data.fine_labels is not None,
        "has_groups": data.groups is not None,
        "has_persons": data.persons is not None,
        "has_texts": data.texts is not None,
        "site_names": [str(name) for name in data.site_names],
        "notes": notes,
    }


def _read(task: Task) -> Dataset:
    reader, source = resolve(task.values["reader"]), task.record("fetch")["settings"] | task.values
    if task.values["options"] is None:
        if not (files := source_files(source)) and (folder := source.get("data_dir")):
            raise CefiError(
                f"the data set's files are not in {folder}. Put them there, or delete "
                f"{task.one('fetch')} to download them again."
            )
        data = reader(files, **task.values.get("arguments", {}))
    else:
        spec = DatasetSpec(path=source["path"], **task.values["options"])
        arguments = [Path(spec.path)] if spec.path else []
        data = reader(*arguments) if spec.loader else reader(*arguments, spec)
    if not isinstance(data, Dataset):
        raise CefiError(f"{task.values['reader']} gave a {type(data).__name__}, not a cefi.Dataset")
    return data
