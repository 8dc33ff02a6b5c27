import copy

import pytest
import torch

from cefi import CefiError, consensus_loss
from cefi.bench.analysis.geometry import retrieval
from cefi.core.settings import Settings
from cefi.methods.alignment import ConsensusLayer
from cefi.methods.channel import PrivateChannel
from cefi.methods.contrastive import align, exchange
from cefi.models.training import infer


def views(samples, widths=(12, 20, 9)):
    torch.manual_seed(0)
    common = torch.randn(samples, 6)
    return [common @ torch.randn(6, width) for width in widths]


def test_the_protocol_gives_the_gradients_of_joint_back_propagation():
    features = [view.double() for view in views(16)]
    layers = [ConsensusLayer(view.shape[1], 8, dropout=0).double() for view in features]
    joint = copy.deepcopy(layers)

    exchange(layers, features, 0.2, PrivateChannel())
    embeddings = [layer(view) for layer, view in zip(joint, features, strict=True)]
    consensus_loss(torch.stack(embeddings), 0.2).backward()

    for ours, theirs in zip(layers, joint, strict=True):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert a.grad.abs().sum() > 0
            torch.testing.assert_close(a.grad, b.grad)


def test_only_embeddings_and_their_gradients_cross_the_channel():
    seen = []
    channel = PrivateChannel(tap=lambda kind, payload: seen.append((kind, tuple(payload.shape))))
    align(views(40), Settings(ce={"epochs": 2, "batch_size": 16, "width": 7}), channel, seed=0)
    # No feature (12, 20 or 9 wide) and no parameter has this shape.
    assert set(seen) == {("embedding", (16, 7)), ("gradient", (16, 7))}


@pytest.mark.parametrize("kind", ["input", "features", "parameters"])
def test_the_private_channel_refuses_what_is_private(kind):
    with pytest.raises(CefiError, match="may not leave a device"):
        PrivateChannel().send(kind, torch.zeros(1), 0, 1)


def test_an_epoch_at_the_papers_size_sends_table_vs_bytes():
    channel = PrivateChannel()
    align(views(10_000), Settings(ce={"epochs": 1}), channel, seed=0)
    assert round(channel.total / 1e6, 1) == 39.8


def test_a_shared_set_smaller_than_a_batch_is_aligned():
    features = views(60)
    found = align(
        features, Settings(ce={"epochs": 80, "width": 32, "lr": 0.01}), PrivateChannel(), seed=0
    )
    embedded = [infer(*pair).numpy() for pair in zip(found.layers, features, strict=True)]
    assert retrieval([view.numpy() for view in features]) < 0.2 < 0.9 < retrieval(embedded)
