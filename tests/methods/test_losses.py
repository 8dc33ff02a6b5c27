from math import exp, log

import pytest
import torch
from support import plain

from cefi import CefiError, consensus_loss, distillation_loss
from cefi.methods.cefi.losses import consensus_gradient


def plain_consensus(embeddings, temperature):
    devices, samples = len(embeddings), range(len(embeddings[0]))
    centroids = [plain.mix([1 / devices] * devices, [z[n] for z in embeddings]) for n in samples]

    def one_way(anchors, others, n):
        weights = [exp(plain.cosine(anchors[n], others[m]) / temperature) for m in samples]
        return -log(weights[n] / sum(weights[:n] + weights[n + 1 :]))

    return plain.mean(
        (one_way(z, centroids, n) + one_way(centroids, z, n)) / 2
        for z in embeddings
        for n in samples
    )


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("temperature", [0.01, 0.05, 0.2, 1])
@pytest.mark.parametrize("shape", [(3, 7, 5), (2, 2, 3), (1, 4, 2)])
def test_consensus_loss_is_equations_1_and_2(shape, temperature):
    embeddings = normal(*shape)
    expected = plain_consensus(embeddings.tolist(), temperature)
    assert consensus_loss(embeddings, temperature).item() == pytest.approx(expected, rel=1e-9)
    assert consensus_loss(embeddings.float(), temperature).item() == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("temperature", [0.02, 0.2])
def test_consensus_gradient_equals_finite_differences(temperature):
    embeddings = normal(3, 5, 4).requires_grad_()
    assert torch.autograd.gradcheck(lambda z: 3 * consensus_loss(z, temperature), embeddings)


@pytest.mark.parametrize("temperature", [0.01, 0.05, 0.2, 1])
@pytest.mark.parametrize("shape", [(3, 7, 5), (2, 2, 3), (1, 4, 2)])
def test_the_derived_gradient_is_autograds(shape, temperature):
    embeddings = normal(*shape).requires_grad_()
    loss = consensus_loss(embeddings, temperature)
    expected = loss, torch.autograd.grad(loss, embeddings)[0]
    torch.testing.assert_close(consensus_gradient(embeddings, temperature), expected)


def test_distillation_loss_is_equation_3_as_printed():
    student, teacher = 4 * normal(2, 6, 5)
    expected = 9 * sum(
        plain.divergence(plain.softmax(ours, 3), plain.softmax(theirs, 3))
        for ours, theirs in zip(student.tolist(), teacher.tolist(), strict=True)
    )
    assert distillation_loss(student, teacher, 3).item() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: consensus_loss(normal(3, 1, 4)), "N >= 2"),
        (lambda: consensus_loss(normal(3, 2, 4), 0), "temperature"),
        (lambda: distillation_loss(normal(3, 4), normal(3, 5)), r"\[3, 4\] and \[3, 5\]"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(CefiError, match=cause):
        call()
