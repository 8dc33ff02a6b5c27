"""Picks the shared and the evaluation samples out of each device's frozen encoding."""

import numpy as np

from cefi.bench.stages.chunks import read_rows
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import shared_rows, write_view
from cefi.core.storage import Array


def run(task: Task) -> Record:
    rows, evaluation = shared_rows(task), task.array("split", "evaluation")
    encodings = list(zip(task.all("encode"), task.all("shared_encode"), strict=True))
    for device, (own, shared) in enumerate(encodings):
        parts = {"shared": read_rows(shared, rows), "evaluation": read_rows(own, evaluation)}
        if task.settings.model.unit_features:
            parts = {part: _of_unit_length(features) for part, features in parts.items()}
        write_view(task.folder, device, **parts)
    return {"devices": len(encodings), "shared": len(rows), "is_kept": True}


def _of_unit_length(features: Array) -> Array:
    """Scales rows as the layer `UnitLength` does. This stage runs without torch."""
    scaled: Array = features / np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)
    return scaled
