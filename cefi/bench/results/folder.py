"""New results take a folder's place only once they are whole, and what they lack is set aside."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from cefi.bench.results import records
from cefi.core.errors import CefiError
from cefi.core.storage import read_array, read_json

EARLIER, PREDICTIONS = "earlier", "predictions"
# The metrics go last, since Snakemake takes them for the whole folder.
FILES = ["config.json", "analyses.json", "provenance.json"]
FILES += [f"{name}.csv" for name in reversed(records.TABLES)]


def predictions_in(folder: Path) -> dict[Path, str]:
    """The files that we have made, each with its cell. A user may keep others beside them."""
    found = {}
    for path in sorted((folder / PREDICTIONS).glob("*.npz")):
        with suppress(CefiError):
            found[path] = str(read_array(path, "cell"))
    return found


def findings(folder: Path) -> set[str]:
    """Its rows of metrics and of attacks, and its analyses, as text."""
    found: set[str] = set()
    for path in (folder / "metrics.csv", folder / "privacy.csv"):
        found.update(path.read_text("utf-8", "replace").splitlines()[1:] if path.exists() else ())
    with suppress(CefiError):
        found.update(map(repr, read_json(folder / "analyses.json")))
    return found


@contextmanager
def draft_beside(out: Path) -> Iterator[Path]:
    """An empty folder, from which files can be moved into `out`."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
            yield Path(draft)
    except OSError as error:
        raise CefiError(f"cannot write in {out}: {error.strerror or error}") from error


def install(draft: Path, out: Path) -> None:
    ours = [
        path for path in (*predictions_in(out), *(out / name for name in FILES)) if path.exists()
    ]
    if lost := findings(out) - findings(draft):
        aside = out / EARLIER / datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S.%f")
        (aside / PREDICTIONS).mkdir(parents=True)
        for path in ours:
            shutil.copyfile(path, aside / path.relative_to(out))
        print(f"{len(lost):,} results of {out} are replaced or left out.", file=sys.stderr)
        print(f"The folder as it was is kept in {aside}.", file=sys.stderr)
    new = [path.relative_to(draft) for path in predictions_in(draft)] + list(map(Path, FILES))
    for name in new:
        (out / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(out / name)
    for path in set(ours) - {out / name for name in new}:
        path.unlink()
