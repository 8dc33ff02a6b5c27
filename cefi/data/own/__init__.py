"""A user's own data: an image folder, a table, or an `.npz`. docs/own-data.md has the rules."""

from pathlib import Path

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own.arrays import read_npz
from cefi.data.own.image_folder import read_image_folder
from cefi.data.own.table import read_table
from cefi.data.spec import DatasetSpec

READERS = {
    ".npz": read_npz,
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq"), read_table),
}


def read_own(path: Path, spec: DatasetSpec) -> Dataset:
    reader = read_image_folder if path.is_dir() else READERS.get(path.suffix.lower())
    if not reader:
        raise CefiError(f"{path} is neither an image folder nor one of {', '.join(READERS)}")
    try:
        return reader(path, spec)
    except (CefiError, OSError) as error:
        raise CefiError(f"{path}: {error}") from error
