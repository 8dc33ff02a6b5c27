"""New results take a folder's place only once they are whole, and what they lack is set aside."""

import csv
import sys
from contextlib import suppress
from pathlib import Path

from cefi.bench.results import records, written
from cefi.core.errors import CefiError
from cefi.core.storage import read_array, read_json

PREDICTIONS = "predictions"
# The metrics go last, since Snakemake takes them for the whole folder.
FILES = ["config.json", "analyses.json", "provenance.json"]
FILES += [f"{name}.csv" for name in reversed(records.TABLES)]


def predictions_in(folder: Path) -> dict[Path, str]:
    """Finds the files of predictions, each with its cell. A user may keep others beside them."""
    found = {}
    for path in sorted((folder / PREDICTIONS).glob("*.npz")):
        with suppress(CefiError):
            found[path] = str(read_array(path, "cell"))
    return found


def findings(folder: Path) -> set[str]:
    """Lists a folder's rows of metrics and of attacks, and its analyses, as text.

    A row that another commit has made again, with the same numbers, is the same finding.
    """
    found: set[str] = set()
    for path in (folder / "metrics.csv", folder / "privacy.csv"):
        lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
        for row in csv.DictReader(lines):
            if "experiment" in row:
                found.add(repr([item for item in row.items() if item[1] and item[0] != "commit"]))
    with suppress(CefiError, TypeError):
        found.update(map(repr, read_json(folder / "analyses.json")))
    return found


def install(draft: Path, out: Path) -> None:
    """Replaces the results in `out`, after copying them aside if anything would be lost."""
    old, new = _files_in(out), _files_in(draft)
    foreign = written.not_ours(out, list(dict.fromkeys(old + new)), draft)
    lost = findings(out) - findings(draft)
    if foreign or lost:
        record = [written.RECORD] if written.recorded(out) else []
        aside = written.set_aside(out, {*old, *foreign, *record})
        if lost:
            print(f"{len(lost):,} results of {out} are replaced or left out.", file=sys.stderr)
            print(f"The folder as it was is kept in {aside}.", file=sys.stderr)
        if foreign:
            written.tell_of(foreign, out, aside)
    written.move_in(draft, out, new, outdated=old)


def _files_in(folder: Path) -> list[str]:
    predictions = [f"{PREDICTIONS}/{path.name}" for path in predictions_in(folder)]
    return predictions + [name for name in FILES if (folder / name).exists()]
