"""The files outside the cache that a job reads, and a fingerprint of what they hold."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cefi.bench.plan.job import CACHE
from cefi.data import catalogue
from cefi.data.sources import files_under

FINGERPRINTS = Path(CACHE, "fingerprints")
# A file system's clock may tick this slowly, and a second write within a tick leaves no trace.
CLOCK_TICK_SECONDS = 2.0


def source_files(settings: Mapping[str, Any]) -> list[Path]:
    """The files that a `fetch` or `weights` job stands for."""
    if settings.get("data_dir"):
        return catalogue.DATASETS[settings["published"]].source.found(Path(settings["data_dir"]))
    return files_under(Path(settings["path"])) if settings.get("path") else []


def source_fingerprint(settings: Mapping[str, Any]) -> str | None:
    """None where there is nothing to look at: the files are bundled, on the hub, or gone."""
    files = source_files(settings)
    root = Path(settings.get("data_dir") or settings.get("path") or "")
    is_emptied = settings.get("path") and root.is_dir()
    return fingerprint(files, root) if files or is_emptied else None


def fingerprint(files: Sequence[Path], root: Path) -> str:
    """A hash of the files' contents, and of their names below `root`.

    It is remembered until a file's inode changes. No program can set that time back, as `cp -p`
    or `touch` do the time of modification.
    """
    stats = [file.stat() for file in files]
    marks = [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    state = repr([str(root), *map(str, files), marks])
    memo = FINGERPRINTS / hashlib.sha256(state.encode()).hexdigest()[:32]
    with suppress(OSError):
        if (known := memo.read_text(errors="replace")).endswith("\n"):  # written to its end
            return known.strip()

    is_settled = all(stat.st_ctime < time.time() - CLOCK_TICK_SECONDS for stat in stats)
    hashes = [(str(file.relative_to(root)), _hash(file)) for file in files]
    found = hashlib.sha256(repr(hashes).encode()).hexdigest()[:16]
    if is_settled:
        with suppress(OSError):  # a dry run may look at a folder that it cannot write to
            FINGERPRINTS.mkdir(parents=True, exist_ok=True)
            memo.write_text(f"{found}\n")
    return found


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
