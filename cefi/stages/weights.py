"""Finds or downloads a frozen encoder's weights, so that encoding needs no network."""

from cefi.data.sources import fingerprint
from cefi.models.weights import locate
from cefi.plan.flow import source_files
from cefi.plan.specs import EncoderSpec
from cefi.stages.task import Record, Task


def run(task: Task) -> Record:
    spec = EncoderSpec(path=task.values["path"], **task.values["encoder"])
    return {
        "path": str(locate(spec)),
        "fingerprint": fingerprint(source_files(task.values)),
        "revision": task.description["revision"],
    }
