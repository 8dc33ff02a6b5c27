"""What a run would learn from, with the very splits that its first seed would make."""

from typing import Any

import numpy as np

from cefi.bench.plan.plan import Plan
from cefi.core.errors import CefiError
from cefi.data.dataset import UNKNOWN, Dataset
from cefi.data.partitions.assign import Request, degeneracy, owners, partition_rng
from cefi.data.partitions.split import held_out, split_rows, strata

Summary = dict[str, Any]
MOST_LISTED = 40


def summarise(data: Dataset, plan: Plan, decisions: list[str]) -> Summary:
    cells = [planned.cell for planned in plan.cells if planned.cell.seed == 0]
    names, settings, notes = list(data.class_names), cells[0].settings, list(data.notes)
    fraction = plan.suite.datasets[cells[0].dataset].test_fraction
    kinds = strata(data.labels, data.sites)
    is_test = held_out(kinds, data.is_test, fraction, notes, data.persons)
    is_labelled = data.labels != UNKNOWN
    notes += decisions

    def counts(rows: Any) -> dict[str, int]:
        found = np.bincount(data.labels[rows], minlength=len(names))
        return dict(zip(names, found.tolist(), strict=True))

    shared, unused, shares, obstacle = None, None, {}, None
    try:
        for member in cells[0].members if cells[0].frozen else ():
            if data.modality not in (takes := plan.names.takes(member)):
                what = "text" if takes == ("text",) else "images"
                raise CefiError(f"frozen encoders take {what}, and these are {data.modality} data")
        rows = split_rows(kinds, is_test, None, "test", settings.split, 0, data.persons)
        shared, private = len(rows["shared"]), rows["private"]
        unused = len(kinds) - sum(map(len, rows.values()))
        sites = None if data.sites is None else data.sites[private]
        persons = None if data.persons is None else data.persons[private]
        for cell in cells:
            arguments = plan.names.partition(cell.partition, cell.dataset, cell.devices)
            if not arguments["function"].startswith("cefi."):  # a plug-in may import anything
                continue
            rng = partition_rng(0)
            request = Request(data.labels[private], len(names), cell.devices, rng, groups=sites)
            owner = owners(request, arguments, persons)
            held = [counts(private[owner == device]) for device in range(cell.devices)]
            shares[cell.partition] = held
            for mark in degeneracy(arguments, [list(own.values()) for own in held]):
                notes.append(f"The partition {cell.partition!r} is a {mark}.")
    except CefiError as error:
        obstacle = str(error)
    return {
        "modality": data.modality,
        "samples": int(is_labelled.sum()),
        "unlabelled_samples": int((~is_labelled).sum()),
        "unused_samples": unused,
        "groups": None if data.persons is None else len(np.unique(data.persons[is_labelled])),
        "sites": _site_sizes(data),
        "test_samples": int(is_test.sum()),
        "shared_samples": shared,
        "shape": list(data.inputs.shape[1:]),
        "columns": dict(data.columns),
        "classes": counts(is_labelled),
        "test_classes": counts(is_test),
        "devices": shares,
        "notes": notes,
        "obstacle": obstacle,
    }


def _site_sizes(data: Dataset) -> dict[str, int]:
    if data.sites is None:
        return {}
    sizes = np.bincount(data.sites[data.labels != UNKNOWN], minlength=len(data.site_names))
    return dict(zip(data.site_names, sizes.tolist(), strict=True))


def as_text(summary: Summary) -> str:
    lines = _sizes(summary)
    roles: dict[str, list[str]] = {}
    for name, role in summary["columns"].items():
        roles.setdefault(role, []).append(repr(name))
    lines += ["Columns"] * bool(roles) + [f"  {role}: {_some(of)}" for role, of in roles.items()]
    lines += ["Sites", f"  {_counted(summary['sites'])}"] * bool(summary["sites"])
    lines += ["Classes", f"  all: {_counted(summary['classes'])}"]
    lines.append(f"  test: {_counted(summary['test_classes'])}")
    for partition, held in summary["devices"].items():
        lines.append(f"Private samples under {partition}")
        lines += [f"  device {k}: {_counted(own)}" for k, own in enumerate(held[:MOST_LISTED])]
        lines += ["  --json lists the other devices."] * (len(held) > MOST_LISTED)
    lines += ["Notes"] * bool(summary["notes"]) + [f"  {note}" for note in summary["notes"]]
    if summary["obstacle"]:
        lines.append(f"A run would stop: {summary['obstacle']}")
    return "\n".join(lines)


def _sizes(summary: Summary) -> list[str]:
    """The first lines: how many samples there are, and where they go."""
    unlabelled, unused = summary["unlabelled_samples"], summary["unused_samples"] or 0
    shape = " x ".join(map(str, summary["shape"]))
    first = f"{summary['samples']:,} {'labelled ' * bool(unlabelled)}{summary['modality']} samples"
    first += f" of shape {shape}"
    if summary["groups"]:
        first += f", in {summary['groups']:,} groups"
    if summary["sites"]:
        first += f", at {len(summary['sites']):,} sites"
    first += f": {summary['test_samples']:,} for the test"
    if summary["shared_samples"]:
        first += f", {summary['shared_samples'] - unlabelled + unused:,} shared"
    lines = [f"{first}."]
    if unlabelled > unused:
        lines.append(f"{unlabelled - unused:,} more join the shared set without labels.")
    if unused:
        lines.append(
            f"{unused:,} more have no label and are not used, since their persons are in the test "
            "or on a device."
        )
    return lines


def _counted(counts: dict[str, int]) -> str:
    return _some([f"{name!r} {count:,}" for name, count in counts.items() if count])


def _some(items: list[str]) -> str:
    more = f", and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
