"""The panels that each of the paper's tables and figures has, and those that have not run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from cefi.bench.plan.paper_items import BOUND, LABELS, PaperItem, narrowed
from cefi.bench.plan.suite import Suite
from cefi.bench.plan.suite_file import SuiteFile
from cefi.bench.report.marks import Marks
from cefi.bench.report.paper import published
from cefi.bench.report.wording import describe, listed, name
from cefi.core.paths import bundled


class Panel(NamedTuple):
    """A part of a table or a figure, which has a cell for each of its partitions."""

    dataset: str
    shared_set: str
    encoders: str
    devices: int


@cache
def _experiments() -> dict[str, dict[str, Any]]:
    suite = Suite.model_validate(SuiteFile(bundled("config/paper.yaml")).content)
    return {title: experiment.model_dump() for title, experiment in suite.experiments.items()}


def _panels(item: PaperItem) -> dict[Panel, list[str]]:
    """Gives each panel's partitions: by a table's published numbers, or by the suite `paper`."""
    cells = [(d, d, e, int(k), p) for d, e, p, k, _ in published.entries(item.name)]
    if not cells:
        for own in narrowed(item, _experiments()).values():
            axes = (own["shared_set"] or [""], own["encoders"], own["devices"], own["partition"])
            cells += [(d, s or d, e, k, p) for d, s, e, k, p in product(own["dataset"], *axes)]
    found = defaultdict(list)
    for dataset, shared_set, encoders, devices, partition in dict.fromkeys(cells):
        found[Panel(dataset, shared_set, encoders, devices)].append(partition)
    return dict(found)


def missing_panels(item: PaperItem, ran: Iterable[tuple[Mapping[str, Any], Marks]]) -> list[str]:
    """Names the panels that the cells which `ran` lack, wholly or in part, on whole data."""
    if item in (BOUND, LABELS):  # any cell shows them
        return []
    panels = _panels(item)
    whole: dict[Panel | None, set[str]] = defaultdict(set)
    tried = set()
    for key, marks in ran:
        alike = (
            Panel(key["dataset"], key["shared_set"], encoders, key["devices"])
            for encoders in published.encoders_for(key["encoders"])
        )
        stood_for = next((panel for panel in alike if panel in panels), None)
        tried.add(stood_for)
        if not marks.is_toy:
            whole[stood_for].add(key["partition"])
    names = []
    for panel, partitions in panels.items():
        lacking = [name(partition) for partition in partitions if partition not in whole[panel]]
        if not lacking:
            continue
        aside = f" ({listed(lacking)})" if len(lacking) < len(partitions) else ""
        if panel in tried and not whole[panel]:
            aside = " (only a subset ran)"
        names.append(describe(panel._asdict()) + aside)
    return names
