from math import log

import pytest
import torch
from support import plain

from cefi import CefiError, fed_et_loss
from cefi.methods.common.federated.spec import FedEtSettings


def plain_loss(server, clients, weight, renormalise=False):
    ours, theirs = plain.softmax(server), [plain.softmax(row) for row in clients]
    variances = [plain.variance(p) for p in theirs]
    shares = [v / sum(variances) if sum(variances) else 1 / len(theirs) for v in variances]
    label = plain.argmax(plain.mix(shares, theirs))
    dissent = [share * (plain.argmax(p) != label) for share, p in zip(shares, theirs, strict=True)]
    if renormalise and sum(dissent):
        dissent = [share / sum(dissent) for share in dissent]
    return -log(ours[label]) + weight * plain.divergence(plain.mix(dissent, theirs), ours)


def logits():
    values = 2 * torch.randn(5, 30, 4, generator=torch.Generator().manual_seed(0)).double()
    values[1:, 0] = values[1, 0].clone()  # no dissenter
    values[1:, 1] = 0  # no variance
    return values[0], values[1:]


@pytest.mark.parametrize(("weight", "renormalise"), [(0, False), (0.05, False), (2, True)])
def test_the_loss_equals_its_plain_loop(weight, renormalise):
    server, clients = logits()
    samples = zip(server.tolist(), clients.swapaxes(0, 1).tolist(), strict=True)
    expected = plain.mean(plain_loss(*sample, weight, renormalise) for sample in samples)
    assert fed_et_loss(server, clients, weight, renormalise).item() == pytest.approx(
        expected, 1e-12
    )


def test_lambda_defaults_to_the_papers():
    assert fed_et_loss(*logits()) == fed_et_loss(*logits(), diversity_weight=0.05)


def test_a_finite_gradient_reaches_the_server_alone():
    server, clients = (values.clone().requires_grad_() for values in logits())
    fed_et_loss(server, 1000 * clients).backward()
    assert server.grad.isfinite().all() and clients.grad is None


def test_wrong_shapes_are_named():
    with pytest.raises(CefiError, match=r"\[M, N, C\]"):
        fed_et_loss(torch.zeros(3, 4), torch.zeros(3, 4))


def test_the_papers_own_form_is_one_setting_away():
    ours, papers = FedEtSettings(), FedEtSettings(form="paper")
    assert ours.balanced_clients and ours.weigh_by_size and ours.optimiser == "sgd"
    assert not (papers.balanced_clients or papers.weigh_by_size)
    assert FedEtSettings(optimiser="adam").lr == 0.001
