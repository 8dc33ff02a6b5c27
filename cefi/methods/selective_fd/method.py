"""Selective-FD (arXiv 2304.01731): one answers only for samples like one's own data, and the
aggregator drops the answers that are far from any one class."""

import torch
from torch import Tensor

from cefi.core.thinning import thinned
from cefi.methods.common.local_tensors import LocalTensors
from cefi.methods.common.pooling.weighted import Weighted
from cefi.methods.selective_fd.spec import SPEC, SelectiveFdSettings

MOST_ROWS = 2000  # own samples, half to estimate the ratio from and half to set its threshold
NOISE = 250  # samples of it
PENALTY = NOISE**-0.5


class SelectiveFd(Weighted):
    Options = SelectiveFdSettings
    options: SelectiveFdSettings
    spec = SPEC

    def weighed(self, local: LocalTensors) -> tuple[Tensor, Tensor]:
        settings, features = self.options, local.own.features
        own = local.scale(thinned(features, MOST_ROWS))
        shared, known, held = local.scale(local.features), own[::2], own[len(own) > 1 :: 2]
        ratios = kernel_ratios(known, torch.cat([held, shared]), settings.bandwidth)
        threshold = ratios[: len(held)].quantile(settings.quantile)
        return local.logits.softmax(1), (ratios[len(held) :] >= threshold).float()

    def answers(self, mean: Tensor) -> Tensor:
        from_one_hot = 2 * (1 - mean.amax(1, keepdim=True))  # the L1 distance
        return mean * (from_one_hot <= self.options.most_ambiguity)


def kernel_ratios(own: Tensor, points: Tensor, bandwidth: float) -> Tensor:
    """The density of `own` over a uniform one, by kernel least squares (KuLSIF), up to a factor.

    The Gaussian kernel's width is `bandwidth` times the median distance within `own`.
    """
    own, points = own.double(), points.double()
    noise = torch.lerp(points.amin(0), points.amax(0), torch.rand(NOISE, own.shape[1]).to(own))
    width = (bandwidth * torch.cdist(own, own).median()).clamp(min=1e-6)

    def kernel(first: Tensor, second: Tensor) -> Tensor:
        return (-(torch.cdist(first, second) / width).square() / 2).exp()

    damped = kernel(noise, noise) + NOISE * PENALTY * torch.eye(NOISE).to(own)
    weights = torch.linalg.solve(damped, kernel(noise, own).mean(1))
    ratios: Tensor = kernel(points, own).mean(1) - kernel(points, noise) @ weights
    return ratios
