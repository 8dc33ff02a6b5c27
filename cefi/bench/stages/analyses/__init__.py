"""The analyses that an experiment can ask for."""

from pathlib import Path

from cefi.bench.stages.task import Task, read_record


def spaces(task: Task) -> dict[str, Path]:
    """The folders of the devices' views: their features, and the embeddings of each method that
    has any."""
    named = zip(task.values["spaces"], task.all("spaces"), strict=True)
    embedded = {name: folder for name, folder in named if read_record(folder)["has_views"]}
    return {"features": task.one("features"), **embedded}
