"""Finds or downloads a frozen encoder's weights, so that encoding needs no network."""

from cefi.bench.stages.task import Record, Task
from cefi.bench.workflow.commands import source_files
from cefi.core.encoder_spec import EncoderSpec
from cefi.data.sources import fingerprint
from cefi.models.weights import locate


def run(task: Task) -> Record:
    spec = EncoderSpec(path=task.values["path"], **task.values["encoder"])
    return {
        "path": str(locate(spec)),
        "fingerprint": fingerprint(source_files(task.values)),
        "revision": task.description["revision"],
    }
