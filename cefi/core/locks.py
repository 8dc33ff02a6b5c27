"""File locks. The system frees them when their process dies, so a kill leaves none behind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import lock_descriptor


def take(path: Path, wait: bool) -> IO[bytes] | None:
    """The open file that holds the lock until it is closed, or None if another process has it."""
    file = path.open("ab")
    with suppress(OSError):  # some cluster file systems have no locks; go on without
        if not lock_descriptor(file.fileno(), blocking=wait):
            file.close()
            return None
    return file


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    file = take(path, wait=True)
    assert file
    with file:
        yield
