"""What a fit tells its leader of the embeddings that a victim would send for the shared samples."""

import torch
from torch import Tensor

from cefi.core.settings import Settings
from cefi.methods.contrastive import rows_of_epoch, steps_an_epoch
from cefi.privacy.transcript import Transcript
from cefi.protocol.node import Node

EPOCHS = 4  # the last ones, over which dropout averages out while the layer hardly moves


def from_fit(
    transcript: Transcript, victim: int, node: Node, settings: Settings
) -> tuple[Tensor, Tensor] | None:
    """Rows of the shared set, and the embeddings for them."""
    crossings, size = transcript.asked("fit", victim), node.shared_size
    last = {crossing.request.operation: crossing for crossing in crossings}
    every_row = torch.arange(size, device=node.processor)
    if "whiten" in last and "regress" in last:
        view = last["whiten"].reply["whitened_features"]
        return every_row, view @ (view.T @ last["regress"].request["consensus"] / size)
    if "embed_batch" in last:
        batches = [c.reply["embedding"] for c in crossings if c.request.operation == "embed_batch"]
        return _from_batches(batches, node, settings)
    # A user's method may send embeddings of the shared set as they are.
    for message in reversed(transcript.received("fit", victim)):
        if (found := message.tensors.get("embedding")) is not None and len(found) == size:
            return every_row, found.flatten(1).float()
    return None


def _from_batches(batches: list[Tensor], node: Node, settings: Settings) -> tuple[Tensor, Tensor]:
    ce, size = settings.ce, node.shared_size
    batches = batches[-EPOCHS * steps_an_epoch(size, ce) :]
    epochs = range(max(0, ce.epochs - EPOCHS), ce.epochs)
    order = torch.cat([rows_of_epoch(size, ce, node.seed, epoch) for epoch in epochs])
    rows, embeddings = order[-len(batches) :].flatten().to(node.processor), torch.cat(batches)
    sums = embeddings.new_zeros(size, embeddings.shape[1]).index_add(0, rows, embeddings)
    seen, times = rows.unique(return_counts=True)
    return seen, sums[seen] / times[:, None]
