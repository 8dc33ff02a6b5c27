"""Linear discriminant analysis, from moments alone."""

import torch
from torch import Tensor, nn

from cefi.methods.common.whitening import affine

NEVER = -1e4  # the logit of a class of which nobody has a sample


def class_sums(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each class's count `[C]` and sum `[C, D]`, in float64."""
    members = nn.functional.one_hot(labels, classes).double()
    return members.sum(0), members.T @ features.double()


def means(counts: Tensor, sums: Tensor) -> Tensor:
    return sums / counts.clamp(min=1e-9)[:, None]


def scatter(features: Tensor, labels: Tensor, centres: Tensor) -> Tensor:
    """`[D, D]`: the sum of squares about each sample's own class's centre."""
    residuals = features.double() - centres[labels]
    return residuals.T @ residuals


def discriminant(
    counts: Tensor, centres: Tensor, covariance: Tensor, shrinkage: float
) -> nn.Linear:
    """The layer that gives each class's log posterior, if all are Gaussians of one covariance."""
    ridge = (shrinkage * covariance.diag().mean()).clamp(min=1e-9)
    identity = torch.eye(len(covariance)).to(covariance)
    weights = torch.linalg.solve(covariance + ridge * identity, centres.T) * (counts > 0)
    biases = (counts / counts.sum()).log() - (centres * weights.T).sum(1) / 2
    layer = affine(torch.zeros_like(weights[:, 0]).float(), weights.float())
    layer.bias.copy_(biases.where(counts > 0, NEVER))
    return layer
