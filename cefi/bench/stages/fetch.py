"""Finds or downloads a data set's files. The only data stage that may use the network."""

from pathlib import Path

from cefi.bench.plan.inputs import source_fingerprint
from cefi.bench.stages.task import Record, Task
from cefi.data.catalogue import DATASETS
from cefi.data.download import ensure


def run(task: Task) -> Record:
    if data_dir := task.values.get("data_dir"):
        ensure(DATASETS[task.values["published"]].source, Path(data_dir))
    return {"fingerprint": source_fingerprint(task.values)}
