"""What keeps a cell from being a reproduction of the paper. Marks go wherever its numbers go."""

from collections.abc import Iterable

from cefi.bench.plan.graph import augmentation, defence, effective
from cefi.bench.plan.grid import Cell, Entry, paper_settings
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.core.recipes import ADDITIVE, METHOD_GROUPS, TRAINERS, WHOLE, groups_read
from cefi.core.settings import Settings
from cefi.data import catalogue


def cell_marks(cell: Cell, names: Names) -> list[str]:
    """Subsets are marked later, when the data have been read."""
    marks = ["dev split"] if cell.evaluate_on == "dev" else []
    data = names.dataset(cell.dataset)
    if isinstance(data, catalogue.Published) and data.stand_in:
        marks.append("stand-in data")
    specs = [spec for member in cell.members if (spec := names.encoder(member))]
    if any(spec.stand_in for spec in specs):
        marks.append("stand-in encoders")
    marks += sorted({f"encoded at {spec.image_size} px" for spec in specs if spec.image_size})
    if cell.frozen and len(set(cell.members)) < cell.devices:
        marks.append("devices share an encoder")
    return marks


def changed(settings: Settings, frozen: bool, groups: Iterable[str]) -> list[str]:
    ours, papers = settings.model_dump(), paper_settings(frozen).model_dump()
    return [
        f"{group}.{key}={value}"
        for group in dict.fromkeys(["split", "partition", "model", *groups])
        for key, value in ours[group].items()
        if value != papers[group][key]
    ]


def entry_marks(cell: Cell, entry: Entry) -> list[str]:
    return _setting_marks(cell, entry) + _privacy_marks(cell, entry)


def _privacy_marks(cell: Cell, entry: Entry) -> list[str]:
    """A swept epsilon names the rows of every method, and must not pass for a guarantee there."""
    if not entry.settings.privacy.epsilon:
        return []
    if not (entry.is_whole and entry.method in ADDITIVE):
        return [f"not private, as only {' and '.join(ADDITIVE)} are"]
    return [] if cell.frozen else ["not private, since the heads saw the private data"]


def _setting_marks(cell: Cell, entry: Entry) -> list[str]:
    settings, heads = entry.settings, [] if cell.frozen else list(cell.members)
    groups, own = [*augmentation(settings, cell), *(defence(settings) if entry.sends else ())], []
    if entry.method in TRAINERS:
        heads = [settings.fed_et.server, *(settings.fed_et.clients or heads)]
        return changed(effective(settings, "fed_et", heads), cell.frozen, [*groups, "fed_et"])
    groups.append("local")
    if recipe := entry.recipe:
        groups += groups_read(recipe.alignment, recipe.teacher, recipe.output)
    if entry.is_whole:
        groups += WHOLE[entry.method][1]
    if entry.own_class:
        groups += METHOD_GROUPS
        own = [f"{entry.method}.{key}={value}" for key, value in entry.own_class.options.items()]
    return changed(effective(settings, "local", heads), cell.frozen, groups) + own


def attack_marks(cell: Cell, entry: Entry) -> list[str]:
    own = changed(entry.settings, cell.frozen, ["attack"])
    return list(dict.fromkeys(entry_marks(cell, entry) + own))


def analysis_marks(cell: Cell, job: Job) -> list[str]:
    """Of the methods that it studies, and of its own settings."""
    studied = job.settings["studied"]
    entries = [
        entry
        for entry in cell.entries
        if not entry.ablation
        and entry.method in ([studied] if studied else ["cefi", "cefi_strict"])
    ]
    marks = [mark for entry in entries for mark in entry_marks(cell, entry)]
    groups = ["local", *(group for group in ("attack", "geometry") if group in job.settings)]
    settings = effective(cell.settings, "local", [] if cell.frozen else list(cell.members))
    return list(dict.fromkeys(marks + changed(settings, cell.frozen, groups)))
