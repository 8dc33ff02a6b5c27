"""File locks. The system frees them when their process dies, so a kill leaves none behind."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def take(path: Path, wait: bool) -> IO[bytes] | None:
    """The open file that holds the lock, or None if another process has it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    except OSError:  # some cluster file systems have no locks; go on without
        pass
    return file


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    file = take(path, wait=True)
    assert file
    with file:
        yield
