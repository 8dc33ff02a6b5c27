"""Finds or downloads a frozen encoder's weights, so that encoding needs no network."""

from cefi.bench.plan.inputs import source_fingerprint
from cefi.bench.stages.task import Record, Task
from cefi.core.encoder_spec import EncoderSpec
from cefi.models.weights import locate


def run(task: Task) -> Record:
    spec = EncoderSpec(path=task.values["path"], **task.values["encoder"])
    return {"path": str(locate(spec)), "fingerprint": source_fingerprint(task.values)}
