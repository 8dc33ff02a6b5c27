"""FedAUX (arXiv 2102.02514): logits, weighted by how much a sample resembles one's own data."""

from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cefi.core.thinning import thinned
from cefi.methods.common.local_tensors import LocalTensors
from cefi.methods.common.pooling.weighted import Weighted
from cefi.methods.fed_aux.spec import SPEC, FedAuxSettings

NEGATIVES = 5  # one shared sample in so many stands for other data, and is not distilled
NEWTON_STEPS = 12


class FedAux(Weighted):
    Options = FedAuxSettings
    options: FedAuxSettings
    spec = SPEC

    def weighed(self, local: LocalTensors) -> tuple[Tensor, Tensor]:
        own, shared = local.scale(local.own.features), local.scale(local.features)
        own, shared = (pad(part, (0, 1), value=1).double() for part in (own, shared))
        negatives = thinned(np.arange(len(shared)), ceil(len(shared) / NEGATIVES))
        weights = logistic(own, shared[negatives], self.options.penalty)
        certainty = (shared @ weights).sigmoid().float().clamp(min=1e-20)
        certainty[negatives] = 0
        return local.logits, certainty

    def answers(self, mean: Tensor) -> Tensor:
        return (self.options.sharpening * mean).softmax(1)


def logistic(positives: Tensor, negatives: Tensor, penalty: float) -> Tensor:
    """Minimises the mean loss + penalty / 2 x |weights|^2. Both sides count alike."""
    inputs = torch.cat([positives, -negatives])
    shares = torch.cat([p.new_full([len(p)], 0.5 / len(p)) for p in (positives, negatives)])
    weights, ridge = torch.zeros_like(inputs[0]), penalty * torch.eye(inputs.shape[1]).to(inputs)
    for _ in range(NEWTON_STEPS):
        errors = (-inputs @ weights).sigmoid()
        gradient = penalty * weights - inputs.T @ (shares * errors)
        curvature = inputs.T * (shares * errors * (1 - errors)) @ inputs
        weights -= torch.linalg.solve(curvature + ridge, gradient)
    return weights
