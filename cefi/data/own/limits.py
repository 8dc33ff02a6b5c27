"""The largest data that we take. Each is checked before the work that it guards."""

import zipfile
from pathlib import Path

from cefi.core.errors import CefiError

TABLE_BYTES = 2**30
ARRAY_BYTES = 8 * 2**30
SAMPLES = 5_000_000
COLUMNS = 100_000
CLASSES = 1000


def at_most(count: int, limit: int, what: str, remedy: str = "Use a part of the data.") -> None:
    if count > limit:
        raise CefiError(f"{count:,} {what} are over the limit of {limit:,}. {remedy}")


def table(rows: int, columns: int) -> None:
    at_most(rows, SAMPLES, "samples")
    at_most(columns, COLUMNS, "columns")
    at_most(4 * rows * columns, ARRAY_BYTES, "bytes of features")


def unpacked(archive: Path, limit: int) -> int:
    """The bytes that a zip archive holds, which may not be over the limit."""
    with zipfile.ZipFile(archive) as packed:
        size = sum(member.file_size for member in packed.infolist())
    at_most(size, limit, "bytes, unpacked,")
    return size
