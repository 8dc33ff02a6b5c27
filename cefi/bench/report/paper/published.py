"""The paper's Tables II to V. They are shown beside ours, and take no part in any computation."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from cefi.core.paths import bundled


@dataclass(frozen=True)
class Published:
    """One of the paper's numbers."""

    place: int  # among all of them
    table: str
    encoders: str
    value: float
    std: float | None


@cache
def _numbers() -> dict[tuple[str, ...], Published]:
    numbers = {}
    with bundled("config/published.csv").open(newline="") as file:
        for place, row in enumerate(csv.DictReader(file)):
            key = tuple(row[c] for c in ("dataset", "encoders", "partition", "devices", "quantity"))
            std = float(row["std"]) if row["std"] else None
            numbers[key] = Published(place, row["table"], row["encoders"], float(row["value"]), std)
    return numbers


def entries(table: str) -> dict[tuple[str, ...], Published]:
    """Gives a table's numbers, by data set, encoders, partition, devices and quantity."""
    return {key: number for key, number in _numbers().items() if f"Table {number.table}" == table}


def encoders_for(ours: str) -> tuple[str, ...]:
    """Lists the paper's set-ups for which one named `stand_in...` can stand, the nearest first."""
    if not ours.startswith("stand_in"):
        return (ours,)
    return ("unified",) if "unified" in ours else ("heterogeneous", "unified")


def lookup(cell: Mapping[str, Any], quantity: str) -> Published | None:
    """Finds the paper's number for a cell."""
    if cell["shared_set"] != cell["dataset"]:
        return None
    for encoders in encoders_for(cell["encoders"]):
        key = (cell["dataset"], encoders, cell["partition"], str(cell["devices"]), quantity)
        if found := _numbers().get(key):
            return found
    return None
