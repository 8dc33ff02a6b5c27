"""A user's own data: an image folder, a table, or an `.npz`. docs/data.md has the rules."""

from pathlib import Path

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own.arrays import read_npz
from cefi.data.own.formats import parquet_parts
from cefi.data.own.image_folder import read_image_folder
from cefi.data.own.table import read_table
from cefi.data.spec import DatasetSpec


def read_own(path: Path, spec: DatasetSpec, glance: bool = False) -> Dataset:
    """With `glance`, only a sample of a folder's images is opened, and the pixels are not real."""
    try:
        is_images = path.is_dir() and not parquet_parts(path)
        if not is_images and path.suffix.lower() != ".npz":
            return read_table(path, spec)
        if spec.site or spec.group:
            flag = "--site" if spec.site else "--group"
            raise CefiError(f"{flag} names a column, and only a table has any")
        return read_image_folder(path, spec, glance) if is_images else read_npz(path, spec)
    except (CefiError, OSError) as error:
        raise CefiError(f"{path}: {error}") from error
