"""Principal components, and the fixed layers that whiten features by them."""

import torch
from torch import Tensor, nn

from cefi.core.draws import Discarding, seeded
from cefi.core.thinning import thinned

EXACT_UP_TO = 2560  # columns; wider problems take a randomised SVD, linear in the width
NEGLIGIBLE = 1e-6  # of the largest eigenvalue
MOST_ROWS = 3000  # to estimate directions from
SPARE = 64  # directions beyond those wanted, from which the exact ones are chosen
SPREAD = 32  # directions over which the variance of broad features lies


def principal(centred: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The leading variances `[R]` and directions `[D, R]`, without the negligible ones."""
    rows, columns = centred.shape
    if columns > EXACT_UP_TO and min(rows, columns) > 2 * most:
        with seeded(0, "principal"):
            _, singular, directions = torch.svd_lowrank(centred, q=2 * most, niter=4)
        variances = singular.square() / rows
    elif columns > rows:
        _, singular, transposed = torch.linalg.svd(centred, full_matrices=False)
        variances, directions = singular.square() / rows, transposed.T
    else:
        variances, directions = torch.linalg.eigh((centred.T @ centred).double() / rows)
        variances, directions = variances.flip(0), directions.flip(1)
    # One direction is always kept, so that a constant view still has a width.
    kept = max(1, int((variances[:most] > NEGLIGIBLE * variances[0]).sum()))
    return variances[:kept].clamp(min=0).to(centred.dtype), directions[:, :kept].to(centred.dtype)


def column_scale(mean: Tensor, variance: Tensor, damping: float = 0.1) -> Tensor:
    """Factors that even out the columns. Damping keeps small ones small; constant ones get 0."""
    varies = variance > 1e-12 * mean.square()
    return torch.where(varies, (variance + damping * variance.mean()).rsqrt(), 0)


def standard_components(features: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """`mean` and `matrix` that give `principal` of the standardised features, and the variances."""
    mean, variance = features.double().mean(0).float(), features.var(0)
    scale = column_scale(mean, variance)
    standard = (features - mean) * scale
    if min(standard.shape) <= 2 * most:
        variances, directions = principal(standard, most)
        return mean, scale[:, None] * directions, variances
    with seeded(0, "principal"):
        sample = thinned(standard, MOST_ROWS)
        basis = torch.svd_lowrank(sample, q=min(most + SPARE, *sample.shape), niter=1)[2]
    variances, directions = principal(standard @ basis, most)
    return mean, scale[:, None] * (basis @ directions), variances


def damped(variances: Tensor, ridge: float) -> Tensor:
    return (variances + ridge * variances.mean()).clamp(min=1e-12).rsqrt()


def affine(mean: Tensor, matrix: Tensor) -> nn.Linear:
    """The fixed layer `(x - mean) @ matrix`."""
    with Discarding():
        layer = nn.Linear(matrix.shape[0], matrix.shape[1]).to(matrix)
    layer.load_state_dict({"weight": matrix.T, "bias": -mean @ matrix})
    return layer.requires_grad_(False)
