"""Density ratios and their pooling, on Gaussian classes whose best classifier is known."""

from math import log

import pytest
import torch
from support import plain

from cefi import Device, Federation
from cefi.methods.catalogue import Settings
from cefi.methods.common import probes
from cefi.methods.common.local_tensors import LocalTensors, OwnData
from cefi.methods.common.pooling import ratios
from cefi.models.layers import Perceptron
from cefi.models.training import infer

CENTRES = 2.5 * torch.eye(4, 6)


def sample(counts):
    labels = torch.arange(4).repeat_interleave(torch.tensor(counts))
    labels = labels[torch.randperm(len(labels))]
    return CENTRES[labels] + torch.randn(len(labels), 6), labels


def log_density(points):
    return -torch.cdist(points, CENTRES).square() / 2


def member(counts, shared):
    own = OwnData(*sample(counts))
    return LocalTensors(shared, torch.zeros(len(shared), 4), torch.tensor(counts), own_data=own)


def pooled_answers(layout, shared, queries):
    def unsure(features):
        return torch.zeros(len(features), 4)

    devices = [Device(torch.nn.Identity(), unsure, range(4), data=sample(n)) for n in layout]
    federation = Federation(devices, "cefi_plus", compute_on="cpu").fit(shared)
    return torch.stack([torch.tensor(federation.predict(queries, d).labels) for d in devices])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_ratios_are_the_true_ones_whatever_the_devices_class_counts():
    shared, _ = sample([500] * 4)
    found = ratios.log_ratios(member([2000, 300, 0, 0], shared), Settings(), 0)
    truth = 4 * log_density(shared).softmax(1)
    # A ratio's mean over the shared set is 1, for the rare class as for the common one.
    assert found[:, :2].exp().mean(0).tolist() == pytest.approx([1, 1], abs=0.2)
    assert ((found[:, :2] > 0) == (truth[:, :2] > 1)).float().mean() > 0.95
    assert (found[:, 2:] == ratios.FLOOR).all()


def test_cross_fitting_keeps_a_memorised_shared_set_from_looking_unfamiliar():
    # Own and shared samples come from one wide distribution, so the true log ratio is 0.
    own, shared = torch.randn(2, 90, 300)
    data = OwnData(own, torch.zeros(90, dtype=torch.long))
    device = LocalTensors(shared, torch.zeros(90, 1), torch.tensor([90]), own_data=data)
    scale, settings = probes.scaling(own, shared), Settings()
    logits = infer(
        ratios._fit(scale(own), device, scale(shared), 60, settings.ratio, 0), scale(shared)
    )
    assert (logits[:, 0] - logits[:, 1]).mean() < -3
    assert ratios.log_ratios(device, settings, 0).mean() > -1


def test_unequal_priors_and_a_class_with_four_samples():
    priors = [1600, 300, 96, 4]
    queries, truth = sample(priors)
    best = (log_density(queries) + torch.tensor(priors).log()).argmax(1)
    found = pooled_answers(
        [[1600, 0, 0, 0], [0, 300, 0, 4], [0, 0, 96, 0]], sample([400, 75, 24, 1])[0], queries
    )
    assert (found == truth).float().mean(1).min() > (best == truth).float().mean() - 0.02
    assert (found == 3).float().mean() < 0.01


def test_a_shared_set_from_another_domain_still_teaches_the_other_devices_classes():
    queries, truth = sample([200] * 4)
    found = pooled_answers(
        [[300, 300, 0, 0], [0, 0, 300, 300]], 2.5 * torch.randn(1000, 6), queries
    )
    assert (found == truth).float().mean(1).min() > 0.8


def test_the_imitation_loss_equals_its_plain_loop():
    student, teacher = 3 * torch.randn(2, 5, 4).double()

    def plain_loss(ours, theirs):
        p, q = plain.softmax([*theirs, 0], 3), plain.softmax([*ours, 0], 3)
        return -9 * sum(a * log(b) for a, b in zip(p, q, strict=True))

    expected = plain.mean(map(plain_loss, student.tolist(), teacher.tolist()))
    assert ratios.imitate(student, teacher, Settings()).item() == pytest.approx(expected)


def test_folding_the_scaling_into_a_classifier_keeps_its_answers():
    features = torch.randn(50, 6) * 30 + 7
    scale, layer = probes.scaling(features, features), Perceptron(6, 8, 3, 0)
    expected = infer(layer, scale(features))
    torch.testing.assert_close(infer(probes.folded(scale, layer), features), expected)


@pytest.mark.parametrize("value", [0.0, 3.3])
def test_constant_features_give_finite_ratios(value):
    own = OwnData(torch.full((9, 5), value), torch.zeros(9, dtype=torch.long))
    device = LocalTensors(
        torch.full((7, 5), value), torch.zeros(7, 2), torch.tensor([9, 0]), own_data=own
    )
    assert ratios.log_ratios(device, Settings(), 0)[:, 0].abs().max() < 0.5
