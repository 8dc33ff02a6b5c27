"""The quantities of the paper's Table V, as the analysis `traffic` measures them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from cefi.bench.report.table import Unit
from cefi.bench.results.reader import CELL, Results

Analysis = Mapping[str, Any]
COSTS = {
    "epoch_bytes": "Training, an epoch",
    "converged_epoch": "Epochs to converge",
    "total_bytes": "Training, to convergence",
    "raw_query_bytes": "A query, raw input",
    "png_query_bytes": "A query, PNG input",
    "embedding_query_bytes": "A query, consensus embedding",
}


def unit_of(cost: str) -> Unit:
    return Unit.BYTES if cost.endswith("_bytes") else Unit.COUNT


def costs_of(found: Analysis) -> dict[str, float]:
    """Gives the result of one analysis of traffic, with the total that follows from it."""
    result = dict(found["result"])
    if "epoch_bytes" in result:
        result["total_bytes"] = result["epoch_bytes"] * result["converged_epoch"]
    return result


def is_of_cefi(found: Analysis) -> bool:
    """Says whether an analysis is of the paper's method. One that names none has all of ours."""
    return found.get("method", "") in ("", "cefi")


def analyses_of_cefi(results: Results, analysis: str) -> list[list[Analysis]]:
    """Lists, for each cell, its seeds' analyses of the paper's method."""
    by_cell: dict[tuple[Any, ...], list[Analysis]] = defaultdict(list)
    for one in filter(is_of_cefi, results.analysed(analysis)):
        by_cell[tuple(one[column] for column in CELL)].append(one)
    return list(by_cell.values())
