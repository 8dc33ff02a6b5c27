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
    value: float
    std: float | None


@cache
def _numbers() -> dict[tuple[str, ...], Published]:
    with bundled("config/published.csv").open(newline="") as file:
        return {
            tuple(
                row[c] for c in ("dataset", "encoders", "partition", "devices", "quantity")
            ): Published(
                place, row["table"], float(row["value"]), float(row["std"]) if row["std"] else None
            )
            for place, row in enumerate(csv.DictReader(file))
        }


def entries(table: str) -> dict[tuple[str, ...], Published]:
    """Gives a table's numbers, by data set, encoders, partition, devices and quantity."""
    return {key: number for key, number in _numbers().items() if f"Table {number.table}" == table}


def lookup(cell: Mapping[str, Any], quantity: str) -> Published | None:
    """Finds the paper's number for a cell. Set-ups named `stand_in...` stand for its encoders."""
    if cell["shared_set"] != cell["dataset"]:
        return None
    stands_in = cell["encoders"].startswith("stand_in")
    theirs = ("unified",) if "unified" in cell["encoders"] else ("heterogeneous", "unified")
    for encoders in theirs if stands_in else (cell["encoders"],):
        key = (cell["dataset"], encoders, cell["partition"], str(cell["devices"]), quantity)
        if found := _numbers().get(key):
            return found
    return None
