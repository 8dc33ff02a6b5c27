"""What keeps a cell from being a reproduction of the paper. Marks go wherever its numbers go."""

from collections.abc import Collection, Sequence
from typing import Any

from cefi.bench.plan.estimators import ESTIMATORS
from cefi.bench.plan.grid import Cell, Entry, paper_settings
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.data import catalogue
from cefi.methods.catalogue import ONLY_PRIVATE, Settings


def cell_marks(cell: Cell, names: Names) -> list[str]:
    """Subsets are marked later, when the data have been read."""
    marks = ["dev split"] if cell.evaluate_on == "dev" else []
    data = names.dataset(cell.dataset)
    if isinstance(data, catalogue.Published) and data.stand_in:
        marks.append("stand-in data")
    if cell.shared_set == catalogue.MADE_UP and cell.members[0] not in ESTIMATORS:
        marks.append("the bytes leave out the made-up rows")
    specs = [spec for member in cell.members if (spec := names.encoder(member))]
    if any(spec.stand_in for spec in specs):
        marks.append("stand-in encoders")
    marks += sorted({f"encoded at {spec.image_size} px" for spec in specs if spec.image_size})
    if cell.frozen and len(set(cell.members)) < cell.devices:
        marks.append("devices share an encoder")
    return marks


def setting_marks(
    settings: Settings, frozen: bool, last_jobs: Sequence[Job], reads: Collection[str] | None = None
) -> list[str]:
    """The changed settings that these jobs, or those before them, have read.

    `reads` are the groups that a user's method was seen to read. Its job's key has all of them.
    """
    read, seen = dict[str, Any](), set[str]()
    for job in (job for last in last_jobs for job in last.lineage(seen)):
        for group in job.settings.keys() & Settings.model_fields.keys() - {"data"}:
            if reads is not None and job in last_jobs and group not in reads:
                continue
            read |= {f"{group}.{key}": value for key, value in job.settings[group].items()}
        read |= {"split.shared_limit": None} if "shared_limit" in job.settings else {}
    ours, papers = settings.model_dump(), paper_settings(frozen).model_dump()
    papers = {
        group: {**own, **getattr(settings, group).as_published} for group, own in papers.items()
    }
    return [
        f"{name}={value}"
        for group in ours
        for key, value in ours[group].items()
        # A precision that has no effect is keyed as float32.
        if value != papers[group][key]
        and read.get(name := f"{group}.{key}", "float32") != "float32"
    ]


def entry_marks(
    cell: Cell, entry: Entry, jobs: Sequence[Job], reads: Collection[str] | None = None
) -> list[str]:
    options = {} if entry.ref.is_ours or entry.recipe else entry.ref.options
    own = [f"{entry.method}.{key}={value}" for key, value in options.items()]
    return (
        setting_marks(entry.settings, cell.frozen, jobs, reads) + own + _privacy_marks(cell, entry)
    )


def _privacy_marks(cell: Cell, entry: Entry) -> list[str]:
    """A swept epsilon names the rows of every method, and must not pass for a guarantee there."""
    if not entry.settings.privacy.epsilon:
        return []
    if not (entry.ref.is_ours and entry.spec.takes_epsilon):
        return [f"not private, as {ONLY_PRIVATE}"]
    return [] if cell.frozen else ["not private, since the heads saw the private data"]


def analysis_marks(cell: Cell, job: Job) -> list[str]:
    """Of its own settings, and of the methods that it studies."""
    for entry in cell.entries:
        if (entry.method, entry.ablation) == (job.settings["studied"], ""):
            return entry_marks(cell, entry, [job])
    return setting_marks(cell.settings, cell.frozen, [job])
