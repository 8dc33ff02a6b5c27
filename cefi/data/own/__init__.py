"""A user's own data: a table, an image folder, an `.npz` or clients' files. See docs/data.md."""

from pathlib import Path

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own.arrays import read_npz
from cefi.data.own.clients import client_numbers, read_clients
from cefi.data.own.formats import parquet_parts
from cefi.data.own.image_folder import read_image_folder
from cefi.data.own.table import read_table
from cefi.data.spec import DatasetSpec


def read_own(path: Path, spec: DatasetSpec, glance: bool = False) -> Dataset:
    """Reads the data at `path`. With `glance`, few images are opened, and pixels are not real."""
    try:
        is_folder = path.is_dir() and not parquet_parts(path)
        is_images = is_folder and not client_numbers(path)
        if spec.folders and not is_images:
            raise CefiError("--folders goes with a folder of images")
        if not is_folder and path.suffix.lower() != ".npz":
            return read_table(path, spec)
        if spec.site or spec.group:
            flag = "--site" if spec.site else "--group"
            raise CefiError(f"{flag} names a column, and only a table has any")
        if is_images:
            return read_image_folder(path, spec, glance)
        return read_clients(path, spec) if is_folder else read_npz(path, spec)
    except (CefiError, OSError) as error:
        raise CefiError(f"{path}: {error}") from error
