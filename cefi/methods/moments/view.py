"""A participant's features, whitened. Only the shared set shapes this, and no private sample."""

from math import ceil

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.settings import MomentsSettings
from cefi.methods.gcca import affine, column_scale, principal
from cefi.methods.probes import MOST_ROWS, SPREAD
from cefi.methods.taming import taming
from cefi.models.layers import Classifier

SPARE = 64  # directions beyond those wanted, from which the exact ones are chosen
FEW = 100  # shared samples that add 1 to the ridge; so few would otherwise be learnt by heart
SLIGHT = 0.01  # of the ridge, before the random features


def view_of(shared: Tensor, are_learnt: bool, settings: MomentsSettings) -> nn.Module:
    if tame := taming(shared, are_learnt):
        return tame.around(_view(tame(shared), settings))
    return _view(shared, settings)


def _view(shared: Tensor, settings: MomentsSettings) -> nn.Module:
    """A head that was trained on a few classes has few directions, and the other classes lie
    curved within them. Random ReLUs unfold those. A pretrained encoder needs none."""
    mean, matrix, variances = principal_components(shared, settings.components)
    caution = FEW / len(shared)
    if not settings.lift or variances.sum().square() >= SPREAD * variances.square().sum():
        return affine(mean, matrix * damped(variances, settings.ridge + caution))
    # Not by the federation's seed: a fit with another seed must ask a private member the same.
    with seeded(0, "lift"):
        random = torch.randn(len(variances), settings.lift).to(shared)
        view = Classifier(1, 1, 1, dropout=0)
    ridge = settings.lifted_ridge + caution
    ranks = torch.arange(1, len(variances) + 1).to(shared)
    stretch = damped(variances, SLIGHT * ridge) * ranks.rsqrt()
    view[0] = affine(mean, matrix * stretch @ random)
    mean, matrix, variances = principal_components(view[0](shared).relu(), 2 * settings.components)
    view[3] = affine(mean, matrix * damped(variances, ridge))
    return view


def principal_components(features: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """`mean` and `matrix` that give the principal components, and their variances."""
    mean, variance = features.double().mean(0).float(), features.var(0)
    scale = column_scale(mean, variance)
    standard = (features - mean) * scale
    if min(standard.shape) <= 2 * most:
        variances, directions = principal(standard, most)
        return mean, scale[:, None] * directions, variances
    with seeded(0, "principal"):
        sample = standard[:: ceil(len(standard) / MOST_ROWS)]
        basis = torch.svd_lowrank(sample, q=min(most + SPARE, *sample.shape), niter=1)[2]
    variances, directions = principal(standard @ basis, most)
    return mean, scale[:, None] * (basis @ directions), variances


def damped(variances: Tensor, ridge: float) -> Tensor:
    return (variances + ridge * variances.mean()).clamp(min=1e-12).rsqrt()
