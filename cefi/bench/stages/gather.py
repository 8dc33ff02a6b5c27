"""Picks the shared and the evaluation samples out of each device's frozen encoding."""

from cefi.bench.stages.chunks import read_rows
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import shared_rows, write_view


def run(task: Task) -> Record:
    rows, evaluation = shared_rows(task), task.array("split", "evaluation")
    encodings = list(zip(task.all("encode"), task.all("shared_encode"), strict=True))
    for device, (own, shared) in enumerate(encodings):
        write_view(
            task.folder,
            device,
            shared=read_rows(shared, rows),
            evaluation=read_rows(own, evaluation),
        )
    return {"devices": len(encodings), "shared": len(rows)}
