"""A participant's features, whitened. Only the shared set shapes this, and no private sample."""

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.methods.common.robust_scaler import robust_scaler
from cefi.methods.common.spec import MomentsSettings
from cefi.methods.common.whitening import SPREAD, affine, damped, standard_components
from cefi.models.layers import Perceptron

FEW = 100  # shared samples that add 1 to the ridge; so few would otherwise be learnt by heart
SLIGHT = 0.01  # of the ridge, before the random features


def view_of(shared: Tensor, are_learnt: bool, settings: MomentsSettings) -> nn.Module:
    if scaler := robust_scaler(shared, are_learnt):
        return scaler.around(_view(scaler(shared), settings))
    return _view(shared, settings)


def _view(shared: Tensor, settings: MomentsSettings) -> nn.Module:
    """A head that was trained on a few classes has few directions, and the other classes lie
    curved within them. Random ReLUs unfold those. A pretrained encoder needs none."""
    mean, matrix, variances = standard_components(shared, settings.components)
    caution = FEW / len(shared)
    if not settings.lift or variances.sum().square() >= SPREAD * variances.square().sum():
        return affine(mean, matrix * damped(variances, settings.ridge + caution))
    # Not by the federation's seed: a fit with another seed must ask a private member the same.
    with seeded(0, "lift"):
        random = torch.randn(len(variances), settings.lift).to(shared)
        view = Perceptron(1, 1, 1, dropout=0)
    ridge = settings.lifted_ridge + caution
    ranks = torch.arange(1, len(variances) + 1).to(shared)
    stretch = damped(variances, SLIGHT * ridge) * ranks.rsqrt()
    view[0] = affine(mean, matrix * stretch @ random)
    mean, matrix, variances = standard_components(view[0](shared).relu(), 2 * settings.components)
    view[3] = affine(mean, matrix * damped(variances, ridge))
    return view
