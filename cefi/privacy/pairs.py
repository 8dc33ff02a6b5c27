"""What a fit tells its leader of the embeddings that a victim would send for the shared samples."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import rows_of_epoch, steps_an_epoch
from cefi.privacy.transcript import Transcript
from cefi.protocol.node import Node

EPOCHS = 4  # the last ones, over which dropout averages out while the layer hardly moves


@dataclass(frozen=True)
class Estimate:
    """`messages` for some `rows` of the shared set. Unless exact, they are of another spread."""

    rows: Tensor
    messages: Tensor
    is_exact: bool = True


def from_fit(
    transcript: Transcript, victim: int, node: Node, settings: Settings
) -> Estimate | None:
    crossings, size = transcript.asked("fit", victim), node.shared_size
    last = {crossing.request.operation: crossing for crossing in crossings}
    every_row = torch.arange(size, device=node.processor)
    if "whiten" in last and "regress" in last:
        view = last["whiten"].reply["whitened_features"]
        return Estimate(every_row, view @ (view.T @ last["regress"].request["consensus"] / size))
    if "embed_batch" in last:
        batches = [c.reply["embedding"] for c in crossings if c.request.operation == "embed_batch"]
        return _from_batches(batches, node, settings)
    # A user's method may send embeddings of the shared set as they are.
    for message in reversed(transcript.received("fit", victim)):
        if (found := message.tensors.get("embedding")) is not None and len(found) == size:
            return Estimate(every_row, found.flatten(1).float())
    return None


def _from_batches(batches: list[Tensor], node: Node, settings: Settings) -> Estimate:
    """They were made in training, under dropout."""
    ce, size = settings.ce, node.shared_size
    batches = batches[-EPOCHS * steps_an_epoch(size, ce) :]
    epochs = range(max(0, ce.epochs - EPOCHS), ce.epochs)
    order = torch.cat([rows_of_epoch(size, ce, node.seed, epoch) for epoch in epochs])
    rows, embeddings = order[-len(batches) :].flatten().to(node.processor), torch.cat(batches)
    sums = embeddings.new_zeros(size, embeddings.shape[1]).index_add(0, rows, embeddings)
    seen, times = rows.unique(return_counts=True)
    return Estimate(seen, sums[seen] / times[:, None], is_exact=False)


def recoloured(estimates: Tensor, queries: Tensor) -> Tensor:
    """With the mean and the covariance of the queries' messages, which the party has too."""

    def power(rows: Tensor, exponent: float) -> Tensor:
        centred = (rows - rows.mean(0)).double()
        variances, directions = torch.linalg.eigh(centred.T @ centred / len(rows))
        damped = variances.clamp(min=0) + 1e-4 * variances.mean() + 1e-30
        return torch.mm(directions * damped**exponent, directions.T)

    matrix = (power(estimates, -0.5) @ power(queries, 0.5)).float()
    return (estimates - estimates.mean(0)) @ matrix + queries.mean(0)
