"""The analyses that an experiment can ask for."""

from pathlib import Path

from cefi.bench.stages.task import Task


def spaces(task: Task) -> dict[str, Path]:
    """The folders of the devices' views: their features, and each alignment's embeddings."""
    aligned = zip(task.values["alignments"], task.all("align"), strict=True)
    return {"features": task.one("features"), **dict(aligned)}
