"""A participant's features beside random ReLUs of them, whitened by the shared set alone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cefi.core.draws import Discarding
from cefi.core.thinning import thinned
from cefi.methods.common.robust_scaler import robust_scaler
from cefi.methods.common.whitening import (
    MOST_ROWS,
    SPREAD,
    affine,
    damped,
    principal,
    standard_components,
)
from cefi.models.layers import Perceptron

COMPONENTS = 256  # of the view. More would cost time, and each would add noise to a mean.
FEW = 10  # shared samples that add 1 to the ridge
LIFT_WEIGHT = 1.5  # of the random ReLUs, against the features themselves
# Ridges that keep a direction of next to no variance from being blown up, before the two parts.
RIDGE_OF_LIFTS, RIDGE_OF_FEATURES = 0.002, 0.01


@dataclass(frozen=True)
class Profile:
    """The constants for one kind of features.

    Attributes:
        lift: how many random ReLUs there are.
        decay: the power of its rank by which a principal direction counts less in those.
        ridge: of the whitening.
        shrinkage: of the covariance within a class.
        shared_weight: of a shared sample in that covariance, against an own one.
        evening: a peer's means arrive shrunk by the ridge. Where its features are like the
            origin's, the origin's own means and queries are shrunk to this power too.
    """

    lift: int
    decay: float
    ridge: float
    shrinkage: float
    shared_weight: float
    evening: float


BROAD = Profile(lift=0, decay=0, ridge=0.4, shrinkage=0.6, shared_weight=1, evening=0)
LEARNT = Profile(lift=384, decay=0.5, ridge=0.1, shrinkage=0.4, shared_weight=1, evening=0)
COLUMNS = Profile(lift=256, decay=1, ridge=0.3, shrinkage=0.15, shared_weight=0.3, evening=0.75)
PROFILES = (BROAD, LEARNT, COLUMNS)


def view_of(shared: Tensor, are_learnt: bool) -> tuple[nn.Module, Profile]:
    """Builds the layer from features to the view, and says of which kind the features are.

    Classes lie curved in the few directions of a table or of a small head, and the ReLUs unfold
    them. A pretrained encoder's features are broad, and need none.
    """
    scaler = robust_scaler(shared, are_learnt)
    shared = scaler(shared) if scaler else shared
    mean, matrix, variances = standard_components(shared, COMPONENTS)
    is_broad = variances.sum().square() > SPREAD * variances.square().sum()
    profile = BROAD if is_broad else LEARNT if are_learnt else COLUMNS
    ridge = profile.ridge + FEW / len(shared)
    if is_broad:
        view: nn.Module = affine(mean, matrix * damped(variances, ridge))
    else:
        view = _lifted(shared, mean, matrix, variances, profile, ridge)
    return scaler.around(view) if scaler else view, profile


def _lifted(
    shared: Tensor, mean: Tensor, matrix: Tensor, variances: Tensor, profile: Profile, ridge: float
) -> Perceptron:
    # A direction's sign is arbitrary. So fixed, members with like features get like ReLUs.
    matrix = matrix * torch.where(((shared - mean) @ matrix).pow(3).sum(0) < 0, -1, 1)
    ranks = torch.arange(1, len(variances) + 1).to(shared)
    smooth = _of_unit_length(damped(variances, RIDGE_OF_LIFTS) * ranks**-profile.decay, variances)
    plain = matrix * _of_unit_length(damped(variances, RIDGE_OF_FEATURES).sqrt(), variances)
    generator = torch.Generator().manual_seed(0)
    random = torch.randn(COMPONENTS + 1, profile.lift, generator=generator).to(shared)
    bent = affine(mean, matrix * smooth @ random[1 : len(variances) + 1])
    bent.bias.add_(random[0] / 2)

    sample = thinned(shared, MOST_ROWS)
    lifts = bent(sample).relu()
    weight = LIFT_WEIGHT * lifts.var(0).sum().clamp(min=1e-12).rsqrt()
    joined = torch.cat([(sample - mean) @ plain, weight * lifts], 1)
    spread, directions = principal(joined - joined.mean(0), COMPONENTS)
    from_plain, from_lifts = (directions * damped(spread, ridge)).split(
        [len(variances), profile.lift]
    )

    # x is relu(x) - relu(-x), so the features themselves pass through the same hidden layer.
    with Discarding():
        view = Perceptron(1, 1, 1, dropout=0)
    view[0] = first = affine(mean, torch.cat([plain, -plain, bent.weight.T], 1))
    first.bias[-profile.lift :] = bent.bias
    centre = first(shared).relu().double().mean(0).float()
    view[3] = affine(centre, torch.cat([from_plain, -from_plain, weight * from_lifts]))
    return view


def _of_unit_length(factors: Tensor, variances: Tensor) -> Tensor:
    """So that the scaled components' variances add up to 1."""
    return factors * (variances * factors.square()).sum().clamp(min=1e-12).rsqrt()
