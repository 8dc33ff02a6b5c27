"""Ridge regression that sets its own penalty, so that no attack is weak for want of tuning."""

from collections.abc import Callable

import torch
from torch import Tensor

from cefi.methods.common.whitening import column_scale, principal

LIFTS = 1024
FARTHEST = 10  # deviations; a unit that was nearly always silent must not swamp the others
CAUTION = 1.2  # on the degrees of freedom, since plain cross-validation tends to overfit
Function = Callable[[Tensor], Tensor]


def scaling(inputs: Tensor, damping: float = 0) -> Function:
    """To a mean of 0 and a variance of about 1. `damping` keeps small columns small."""
    mean = inputs.nanmean(0, dtype=torch.float64).nan_to_num().float()
    variance = (inputs - mean).square().nanmean(0).nan_to_num()
    scale = column_scale(mean, variance, damping)
    return lambda rows: ((rows - mean) * scale).nan_to_num().clamp(-FARTHEST, FARTHEST)


def linear(inputs: Tensor, targets: Tensor) -> Function:
    """From `[N, D]` to `[N, T]`."""
    return _ridge(scaling(inputs), inputs, targets)


def lifted(inputs: Tensor, targets: Tensor, for_labels: bool = False) -> Function:
    """With random ReLUs beside the inputs, which makes it a kernel regression.

    `for_labels` bars the high penalties that, with few samples, would give every row one label.
    """
    plain, damped, width = scaling(inputs), scaling(inputs, 0.1), inputs.shape[1]
    size = damped(inputs).square().sum(1).mean().sqrt().clamp(min=1e-6)
    draws = torch.randn(width + 1, LIFTS, generator=torch.Generator().manual_seed(0)).to(size)

    def features(rows: Tensor) -> Tensor:
        bent = (damped(rows) / size @ draws[1:] + draws[0] / 2).relu()
        if min(inputs.shape) > LIFTS:  # the inputs beside them would take many times as long
            return bent
        return torch.cat([plain(rows) / width**0.5 / 2, bent / LIFTS**0.5 * 2], 1)

    return _ridge(features, inputs, targets, for_labels)


def _ridge(features: Function, inputs: Tensor, targets: Tensor, mild: bool = False) -> Function:
    """The penalty is that of generalised cross-validation."""
    design, count = features(inputs), len(inputs)
    centre, mean = design.mean(0), targets.mean(0)
    variances, directions = principal(design - centre, design.shape[1])
    variances = variances.clamp(min=1e-20)
    covariances = directions.T @ ((design - centre).T @ (targets - mean)) / count
    explained = covariances.double().square().sum(1) / variances
    total = (targets - mean).double().square().sum() / count

    penalties = variances[0] * torch.logspace(3, -6, 37, device=design.device)
    penalties = penalties.clamp(max=variances.mean()) if mild else penalties
    kept = (variances / (variances + penalties[:, None])).double()
    errors = (total - (kept * (2 - kept)) @ explained).clamp(min=1e-7 * total)
    freedom = (1 - (1 + CAUTION * kept.sum(1)) / count).clamp(min=1e-12)
    penalty = penalties[(errors / freedom.square()).argmin()]
    weights = directions @ (covariances / (variances + penalty)[:, None])
    return lambda rows: mean + (features(rows) - centre) @ weights


def classifier(inputs: Tensor, labels: Tensor) -> Function:
    """It gives labels."""
    known, columns = labels.unique(return_inverse=True)
    scores = lifted(inputs, torch.nn.functional.one_hot(columns).float(), for_labels=True)
    return lambda rows: known[scores(rows).argmax(1)]
