"""Table V, from the ledgers and the real PNG sizes of the evaluation images."""

from collections.abc import Sequence

import numpy as np

from cefi.bench.analysis.png import png
from cefi.bench.stages.task import Record, Task

CONVERGED = 0.99


def converged_epoch(losses: Sequence[float]) -> int:
    """The first epoch by which the loss has made 99% of its fall from the first to the lowest."""
    goal = losses[0] - CONVERGED * (losses[0] - min(losses))
    return next(epoch for epoch, loss in enumerate(losses, 1) if loss <= goal)


def run(task: Task) -> Record:
    data, fitted = task.record("dataset"), task.record("cooperate")
    raw = task.record("input_sharing")["query_bytes"]
    result = {"embedding_query_bytes": fitted["query_bytes"], "raw_query_bytes": raw}
    aligned = task.record("spaces")
    if curve := aligned["curves"].get("all devices"):
        result["epoch_bytes"] = sum(aligned["ledger"].values()) / len(curve)
        result["converged_epoch"] = converged_epoch([epoch["loss"] for epoch in curve])
    else:
        result["total_bytes"] = sum(fitted["ledger"].values())
    inputs = task.array("dataset", "inputs")
    if data["modality"] == "image" and inputs.dtype == np.uint8:
        sizes = np.array([len(png(image)) for image in inputs[task.array("split", "evaluation")]])
        peers = task.record("features")["devices"] - 1
        queries = raw + peers * (sizes - data["sample_bytes"])
        result |= {"png_query_bytes": queries.mean(), "png_query_bytes_std": queries.std()}
    return result
