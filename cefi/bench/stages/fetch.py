"""Finds or downloads a data set's files. The only data stage that may use the network."""

from pathlib import Path

from cefi.bench.stages.task import Record, Task
from cefi.bench.workflow.commands import source_files
from cefi.data.catalogue import DATASETS
from cefi.data.download import ensure
from cefi.data.sources import fingerprint


def run(task: Task) -> Record:
    if data_dir := task.values.get("data_dir"):
        ensure(DATASETS[task.values["published"]].source, Path(data_dir))
    files = source_files(task.values)
    return {"fingerprint": fingerprint(files), "revision": task.description["revision"]}
