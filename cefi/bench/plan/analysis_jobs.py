"""The jobs of a cell's analyses. They study the cell's own methods, and train no other."""

from collections.abc import Iterator
from typing import Any

from cefi.bench.plan.analyses import STEPS
from cefi.bench.plan.attack_jobs import DECODER
from cefi.bench.plan.graph import CellGraph
from cefi.bench.plan.grid import Entry
from cefi.bench.plan.job import Job
from cefi.core.errors import CefiError
from cefi.data.catalogue import Published
from cefi.methods.catalogue import SPECS, MethodRef, values_of

GROUPS = {"geometry": ["geometry"], "reconstruction": [*DECODER, "attack.victim"]}


def analysis_jobs(graph: CellGraph) -> Iterator[Job]:
    """One job for our presets, which are drawn side by side, and one for each user's method."""
    entries = [entry for entry in graph.cell.entries if not entry.ablation]
    aligned = [entry for entry in entries if entry.recipe and entry.recipe.alignment]
    embedding = [*aligned, *(entry for entry in entries if not (entry.ref.is_ours or entry.recipe))]
    ours = [entry for entry in embedding if entry.method in SPECS]
    data = graph.names.dataset(graph.cell.dataset)
    for name in graph.experiment.analyses:
        if name == "reconstruction" and isinstance(data, Published) and data.modality != "image":
            raise CefiError("the reconstruction attack needs images")
        if name == "reconstruction" and graph.cell.settings.attack.victim >= graph.cell.devices:
            raise CefiError(f"attack.victim must be one of the {graph.cell.devices} devices")
        if name not in GROUPS:
            for entry in aligned if name == "bound" else embedding:
                yield _job(graph, name, [entry], entry.method)
            continue
        if ours or not embedding:
            yield _job(graph, name, ours, "")
        for entry in embedding:
            if entry not in ours:
                yield _job(graph, name, [entry], entry.method)


def _job(graph: CellGraph, name: str, entries: list[Entry], method: str) -> Job:
    settings, spaces = graph.cell.settings, {}
    for entry in entries:
        alignment = (recipe := entry.recipe) and recipe.alignment
        space = str(alignment) if entry.method in SPECS else entry.method
        spaces[space] = (
            graph.align(settings, recipe) if recipe and alignment else graph.method(entry)
        )
    features = graph.features(settings)
    upstream = {
        **graph.for_reading(features),
        "shared_dataset": list(features.upstream["shared_dataset"]),
        "spaces": list(spaces.values()),
    }
    if name not in GROUPS:
        upstream["cooperate"] = [graph.method(entries[0])]
    if name == "traffic":
        rival = Entry(
            "input_sharing", "", MethodRef.of("input_sharing"), SPECS["input_sharing"], settings
        )
        upstream["input_sharing"] = [graph.method(rival)]
    values: dict[str, Any] = {"analysis": name, "spaces": list(spaces), "studied": method}
    values["alignments"] = [space for space, job in spaces.items() if job.stage == "align"]
    values |= values_of(settings, GROUPS.get(name, []))
    return graph.job(
        "analyse", f"{graph.label}-{name}", values, upstream, [STEPS[name], *features.code]
    )
