"""Tells the files that we wrote in a folder from a user's own, which are never lost.

A folder's `.written.json` has the digest of each file as we left it. Any other file, and any that
has been edited since, is copied to `earlier/TIME/` before a new one takes its place.
"""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cefi.core.errors import CefiError
from cefi.core.storage import read_json, write_json

RECORD, EARLIER = ".written.json", "earlier"
MOST_NAMED = 5


@contextmanager
def draft_beside(out: Path) -> Iterator[Path]:
    """Yields an empty folder, from which files can be moved into `out`."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
            yield Path(draft)
    except OSError as error:
        raise CefiError(f"cannot write in {out}: {error.strerror or error}") from error


def recorded(folder: Path) -> dict[str, str]:
    """Reads the digests of the files that we wrote, by their paths within `folder`."""
    try:
        digests = dict(read_json(folder / RECORD))
    except (CefiError, TypeError, ValueError):  # then no file counts as ours
        return {}
    # These files may be deleted, so a folder from elsewhere must name none outside itself.
    return {k: v for k, v in digests.items() if ".." not in Path(k).parts and not Path(k).anchor}


def not_ours(out: Path, names: Collection[str], draft: Path) -> list[str]:
    """Finds those of `names` in `out` that are neither as we wrote them nor as in `draft`."""
    ours = recorded(out)
    present = [name for name in names if (out / name).exists()]
    return [n for n in present if _digest(out / n) not in (ours.get(n), _digest(draft / n))]


def set_aside(out: Path, names: Collection[str]) -> Path:
    """Copies files of `out` to a new folder under `earlier`, and returns that folder."""
    aside = out / EARLIER / datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S.%f")
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, aside / name)
    return aside


def tell_of(names: list[str], out: Path, aside: Path) -> None:
    """Tells the user which of their files were set aside, and where."""
    listed = ", ".join(names[:MOST_NAMED])
    if len(names) > MOST_NAMED:
        listed += f" and {len(names) - MOST_NAMED} more"
    print(f"In {out}, cefi has no record of writing: {listed}.", file=sys.stderr)
    print(f"What was there is kept in {aside}.", file=sys.stderr)


def move_in(draft: Path, out: Path, names: Collection[str], outdated: Collection[str]) -> None:
    """Moves `names` from `draft` to `out` in their order, and deletes the `outdated` there."""
    digests = {name: _digest(draft / name) for name in names}
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(out / name)
    for name in set(outdated) - set(names):
        (out / name).unlink(missing_ok=True)
    write_json(out / RECORD, digests)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None
