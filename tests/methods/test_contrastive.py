import pytest
import torch
from support.aligning import aligned
from support.wires import tap

from cefi import consensus_loss
from cefi.bench.analysis.geometry import retrieval
from cefi.core.draws import seeded
from cefi.methods.alignment import ConsensusLayer
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import Contrastive
from cefi.models.training import infer


def views(samples, widths=(12, 20, 9)):
    torch.manual_seed(0)
    common = torch.randn(samples, 6)
    return [common @ torch.randn(6, width) for width in widths]


def test_the_protocol_takes_the_steps_of_joint_back_propagation():
    features, joint = views(16), torch.nn.ModuleList()
    ce = {"epochs": 3, "width": 8, "dropout": 0, "lr": 0.01, "final_lr": 0.01}
    found, _ = aligned(Contrastive, features, Settings(ce=ce))

    for position, view in enumerate(features):
        with seeded(0, "ce", position):
            joint.append(ConsensusLayer(view.shape[1], 8, dropout=0))
    optimiser = torch.optim.Adam(joint.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(3):
        optimiser.zero_grad()
        embeddings = [layer(view) for layer, view in zip(joint, features, strict=True)]
        consensus_loss(torch.stack(embeddings), 0.2).backward()
        optimiser.step()
    for ours, theirs in zip(found.layers, joint, strict=True):
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_another_threads_draws_do_not_change_the_common_order(monkeypatch):
    settings = Settings(ce={"epochs": 2, "width": 8, "dropout": 0, "batch_size": 4})
    wanted, _ = aligned(Contrastive, views(16), settings)
    randperm = torch.randperm

    def interrupted(*arguments, **options):
        torch.rand(1)
        return randperm(*arguments, **options)

    monkeypatch.setattr(torch, "randperm", interrupted)
    found, _ = aligned(Contrastive, views(16), settings)
    for ours, theirs in zip(found.layers, wanted.layers, strict=True):
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)


def test_each_participant_drops_out_by_its_own_generator():
    def first_embeddings(participants):
        seen = []
        aligned(Contrastive, views(64)[:participants], Settings(ce={"epochs": 1}), tap(seen))
        return {sender: tensor for sender, _, name, tensor in seen if name == "embedding"}

    assert torch.equal(first_embeddings(2)[1], first_embeddings(3)[1])


@pytest.mark.parametrize("rate", [0.0, 0.5])
def test_a_mask_drops_out_as_dropout_does(rate):
    layer, features = ConsensusLayer(4, 6, rate), torch.randn(5, 4)
    with seeded(0):
        kept = torch.rand(5, 6) >= rate
    with seeded(0):
        torch.testing.assert_close(layer(features), layer(features, kept))


def test_an_epoch_at_the_papers_size_sends_table_vs_bytes():
    _, ledger = aligned(Contrastive, views(10_000), Settings(ce={"epochs": 1}))
    assert round(ledger.total() / 1e6, 1) == 39.8


def test_a_shared_set_smaller_than_a_batch_is_aligned():
    features = views(60)
    found, _ = aligned(Contrastive, features, Settings(ce={"epochs": 80, "width": 32, "lr": 0.01}))
    embedded = [infer(*pair).numpy() for pair in zip(found.layers, features, strict=True)]
    assert retrieval([view.numpy() for view in features]) < 0.2 < 0.9 < retrieval(embedded)
