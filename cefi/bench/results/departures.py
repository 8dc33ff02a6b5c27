"""What keeps a cell from being a reproduction of the paper. Marks go wherever its numbers go."""

from collections.abc import Iterable

from cefi.bench.plan.graph import ALIGNMENT_GROUPS, groups_of
from cefi.bench.plan.grid import Cell, Entry, paper_settings
from cefi.bench.plan.names import Names
from cefi.core.recipes import TRAINERS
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
    groups = ["fed_et"] if entry.method in TRAINERS else ["local"]
    if recipe := entry.recipe:
        groups += ALIGNMENT_GROUPS.get(recipe.alignment or "", []) + groups_of(recipe)
    return changed(entry.settings, cell.frozen, groups)
