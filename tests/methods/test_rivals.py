"""The rivals' own steps against references, and each of them at work."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from support.members import SHARED, SKEWED, X, accuracy, fitted, linear

from cefi import Wrapper
from cefi.methods.common.discriminant import class_sums, discriminant, means, scatter
from cefi.methods.fed_aux.method import logistic
from cefi.methods.selective_fd.method import kernel_ratios

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def cloud(rows, shift, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(shift, 1, (rows, 4)))


def test_the_discriminant_is_scikit_learns():
    points = torch.cat([cloud(40, 0), cloud(20, 1, 1), cloud(10, -1, 2)])
    labels = torch.tensor([0] * 40 + [1] * 20 + [2] * 10)
    counts, sums = class_sums(points, labels, 3)
    centres = means(counts, sums)
    layer = discriminant(counts, centres, scatter(points, labels, centres) / 70, 1e-9)
    wanted = LinearDiscriminantAnalysis("lsqr").fit(points, labels).predict_proba(points)
    np.testing.assert_allclose(layer(points.float()).softmax(1), wanted, atol=1e-5)


@pytest.mark.parametrize("gap", [1, 20])
def test_fed_auxs_scorer_is_scikit_learns_logistic_regression(gap):
    own, others = cloud(60, gap), cloud(20, 0, 1)
    model = LogisticRegression(
        C=1 / (0.01 * 80), fit_intercept=False, class_weight="balanced", tol=1e-10, max_iter=999
    )
    wanted = model.fit(torch.cat([own, others]), [1] * 60 + [0] * 20).coef_[0]
    np.testing.assert_allclose(logistic(own, others, 0.01), wanted, atol=1e-4)


def test_the_kernel_ratio_is_higher_among_the_own_data():
    torch.manual_seed(0)
    near, far = kernel_ratios(cloud(200, 0), torch.cat([cloud(50, 0, 1), cloud(50, 5)]), 0.3).chunk(
        2
    )
    assert near.quantile(0.1) > far.max()


@pytest.mark.parametrize("inputs", [X, 1000 * X + 1e5])
@pytest.mark.parametrize("rival", ["fed_aux", "selective_fd", "analytic"])
def test_a_rival_teaches_an_origin_classes_that_it_lacks(rival, inputs):
    # The origin holds four of the six classes.
    assert accuracy(fitted(linear(SKEWED, inputs), rival, inputs[SHARED]), inputs) > 0.8


@pytest.mark.parametrize("rival", ["fed_aux", "selective_fd"])
def test_nothing_is_sent_of_samples_that_a_device_does_not_answer_for(rival):
    replies = []

    class Listener(Wrapper):
        def carry(self, message, sender, receiver):
            replies.extend([message] if "weights" in message.tensors else [])
            return message

    fitted(linear(SKEWED), rival, wrap=Listener)
    silent = replies[0]["weights"] == 0
    assert 0.1 < silent.float().mean() < 0.9 and not replies[0]["scores"][silent].any()
