"""The paper's alignment (Sec. III-C): embeddings go up, embedding-level gradients come down."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.settings import Settings
from cefi.methods.alignment import Alignment, ConsensusLayer
from cefi.methods.channel import Channel
from cefi.methods.losses import consensus_gradient
from cefi.models.optimiser import Adam
from cefi.models.training import anneal, batches, finite_mean


def exchange(
    layers: Sequence[nn.Module], features: Sequence[Tensor], temperature: float, channel: Channel
) -> Tensor:
    """One step of the protocol, with device 0 as the aggregator. Leaves gradients on each layer."""
    embeddings = [layer(own) for layer, own in zip(layers, features, strict=True)]

    received = torch.stack(channel.gather("embedding", embeddings))
    loss, gradients = consensus_gradient(received, temperature)

    for device, embedding in enumerate(embeddings):
        embedding.backward(channel.send("gradient", gradients[device], 0, device))
    return loss


def align(features: Sequence[Tensor], settings: Settings, channel: Channel, seed: int) -> Alignment:
    """The batch order follows from the common seed, so that no row numbers are sent."""
    ce, place = settings.ce, features[0].device
    layers: list[nn.Module] = []
    for device, own in enumerate(features):
        with seeded(seed, "ce", device):
            layers.append(ConsensusLayer(own.shape[1], ce.width, ce.dropout).to(place))
    optimisers = [Adam(layer.parameters(), ce.weight_decay) for layer in layers]

    curve = []
    for epoch in range(ce.epochs):
        losses = []
        for optimiser in optimisers:
            anneal(optimiser, ce, epoch)
        with seeded(seed, "ce epoch", epoch):
            # Whole batches only, as Table V's 39.8 MB an epoch implies.
            for rows in batches(len(features[0]), ce.batch_size, place, whole_only=True):
                batch = [own.index_select(0, rows) for own in features]
                losses.append(exchange(layers, batch, ce.temperature, channel))
                for optimiser in optimisers:
                    optimiser.step()
                    optimiser.zero_grad()
        curve.append({"loss": finite_mean(losses, "the CE layers")})
    return Alignment([layer.eval() for layer in layers], curve)
