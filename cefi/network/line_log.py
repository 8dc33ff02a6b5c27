"""A bounded file of JSON lines, to which several threads and processes may add at once."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cefi.core.locks import exclusive


class LineLog:
    """Appends to `path`. Once that has `most_bytes`, it takes the place of `PATH.1`."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self.path, self.older = path, path.with_name(f"{path.name}.1")
        self.most_bytes = most_bytes

    def append(self, entry: Mapping[str, Any]) -> None:
        """Adds an entry in one write, so that the lines of threads and processes stay whole."""
        with self.path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
            size = file.tell()
        if size > self.most_bytes:
            with exclusive(self.path.with_name(".log.lock")):
                if self.path.exists() and self.path.stat().st_size > self.most_bytes:
                    self.path.replace(self.older)

    def entries(self) -> Iterator[dict[str, Any]]:
        """Gives the entries, the oldest first, but for any that a full disk has cut short."""
        for path in (self.older, self.path):
            with suppress(FileNotFoundError), path.open("rb") as file:
                for line in file:
                    with suppress(ValueError):
                        yield json.loads(line)
