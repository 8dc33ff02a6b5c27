import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from cefi.bench.analysis import bound, geometry
from cefi.bench.stages.analyses.traffic import converged_epoch
from cefi.models.layers import Perceptron
from cefi.models.training import infer


def test_cka_ignores_a_rotation_and_retrieval_does_not():
    view, other = np.random.default_rng(0).normal(size=(2, 200, 8))
    turned = view @ ortho_group.rvs(8, random_state=0)
    assert geometry.linear_cka([view, 3 * turned]) == pytest.approx(1)
    assert geometry.linear_cka([view, other]) < 0.1
    assert geometry.retrieval([view, 3 * view]) == 1 and geometry.retrieval([view, turned]) < 0.1


@pytest.mark.parametrize("noise", [0, 0.01, 1])
def test_where_equation_11_is_met_the_label_is_unchanged(noise):
    torch.manual_seed(0)
    layers, first = [Perceptron(6, 16, 4, 0) for _ in range(2)], torch.randn(300, 6)
    second = first + noise * torch.randn(300, 6)
    found = bound.measure([first, second], layers)
    assert found["epsilon"] == pytest.approx((first - second).norm(dim=1).max().item())
    assert found["meets_eq11"] <= found["meets_eq11_per_sample"] <= found["label_unchanged"]
    assert (found["meets_eq11"] == 1) == (noise == 0)
    moved = (infer(layers[0], first) - infer(layers[0], second)).norm(dim=1).max()
    assert moved <= found["lipschitz"] * found["epsilon"]


def test_converged_means_99_per_cent_of_the_fall():
    assert converged_epoch([10, 5, 0.2, 0.09, 0, 0.05]) == 4
