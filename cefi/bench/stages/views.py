"""Each device's view of the shared and the evaluation samples, as features or as embeddings."""

from pathlib import Path

from cefi.bench.stages.task import Task
from cefi.core.errors import CefiError
from cefi.core.storage import Array, read_array, write_arrays


def view_file(folder: Path, device: int) -> Path:
    return folder / f"view_{device}.npz"


def write_view(folder: Path, device: int, **parts: Array) -> None:
    write_arrays(view_file(folder, device), parts)


def read_view(folder: Path, device: int, part: str) -> Array:
    return read_array(view_file(folder, device), part)


def shared_rows(task: Task) -> Array:
    """Saves and gives the rows of the shared set, which may be another data set's."""
    ours, theirs = task.record("dataset"), task.record("shared_dataset")
    must_match = ["modality"] if task.kind.is_frozen or ours["modality"] == "text" else ["shape"]
    for key in must_match:
        if ours[key] != theirs[key]:
            raise CefiError(f"the shared set's {key} is {theirs[key]}, and the task's {ours[key]}")
    rows = task.array("shared_split", "shared")[: task.values["shared_limit"]]
    write_arrays(task.folder / "arrays.npz", {"shared_rows": rows})
    return rows
