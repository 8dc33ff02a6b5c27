"""Digests of the data and the encoders that a suite ran on, for telling shards apart."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from cefi.bench.plan.digest import digest
from cefi.bench.plan.job import Job, canonical
from cefi.bench.stages.task import read_record
from cefi.core.storage import damaged
from cefi.data.spec import USUAL_SIDE


def contents_of(finished: Iterable[Job]) -> dict[str, dict[str, dict[str, str]]]:
    """By kind and name; then, since a data set may be cut to several sizes, by its limits."""
    found: dict[str, dict[str, dict[str, str]]] = {"datasets": {}, "encoders": {}}
    for job in finished:
        if job.stage == "dataset":
            limits = {k: v for k, v in job.settings["data"].items() if v is not None}
            if (
                side := (job.settings["options"] or {}).get("max_image_size", USUAL_SIDE)
            ) != USUAL_SIDE:
                limits["max_image_size"] = side
            samples = _samples(Path(job.folder))
            found["datasets"].setdefault(job.label, {})[canonical(limits)] = samples
        elif job.stage == "weights":
            record = read_record(Path(job.folder))
            # The hub's folder is named after its commit.
            found["encoders"][job.label] = {
                "all": record["fingerprint"] or Path(record["path"]).name
            }
    return found


def _samples(folder: Path) -> str:
    """Of the samples as read, so that an archive and its unpacked folder are the same data."""
    path = folder / "arrays.npz"
    try:
        with zipfile.ZipFile(path) as archive:
            sums = sorted((part.filename, part.file_size, part.CRC) for part in archive.infolist())
    except (OSError, zipfile.BadZipFile) as error:
        raise damaged(path, error) from error
    return digest([sums, read_record(folder)["class_names"]])
