"""Small classifiers on one participant's features: their scaling, and their brief training."""

from collections.abc import Callable
from math import ceil

import torch
from torch import Tensor, nn

from cefi.core.settings import Training
from cefi.methods.common.robust_scaler import RobustScaled, robust_scaler
from cefi.methods.common.spec import ProbeSettings
from cefi.methods.common.whitening import MOST_ROWS, SPREAD, affine, column_scale, principal
from cefi.models.layers import Perceptron
from cefi.models.training import Curve, fit

COMPONENTS = 256
VARIANCE = 64  # in total, after scaling
PHASES = 10  # of the cosine schedule
NEVER = -100.0  # the log share of a class that a participant lacks


def scaling(own: Tensor, shared: Tensor, are_learnt: bool = True) -> nn.Module:
    """What goes before a classifier's input."""
    if scaler := robust_scaler(torch.cat([own, shared]), are_learnt):
        return scaler.around(_whitening(scaler(own), scaler(shared)))
    return _whitening(own, shared)


def _whitening(own: Tensor, shared: Tensor) -> nn.Linear:
    """Whitens just enough to spread the variance over `SPREAD` directions.

    A head that was trained on a few classes squeezes all others into directions of tiny variance,
    which must be stretched. A pretrained encoder does not, and whitening it only amplifies noise.
    """
    rows = min(len(shared), MOST_ROWS)
    features = torch.cat([part[:: max(1, len(part) // rows)] for part in (own, shared)])
    mean, variance = features.mean(0), features.var(0)
    scale = column_scale(mean, variance)
    variances, directions = principal((features - mean) * scale, COMPONENTS)

    variances = variances.clamp(min=1e-12)
    for ridge in variances[0] * torch.logspace(2, -4, 25, device=features.device):
        after = variances / (variances + ridge)
        if after.sum().square() >= SPREAD * after.square().sum():
            break
    stretch = (VARIANCE / after.sum() / (variances + ridge)).sqrt()
    return affine(mean, scale[:, None] * directions * stretch)


def folded(scale: nn.Module, classifier: Perceptron) -> nn.Module:
    """`classifier` on unscaled features, so that it is stored and run like any other layer."""
    if isinstance(scale, RobustScaled):
        return scale.around(folded(scale.inner, classifier))
    first = classifier[0]
    assert isinstance(first, nn.Linear) and isinstance(scale, nn.Linear)
    with torch.no_grad():
        merged = affine(torch.zeros_like(scale.weight[0]), (first.weight @ scale.weight).T)
        merged.bias.copy_(first(scale.bias))
    classifier[0] = merged
    return classifier


def log_shares(counts: Tensor) -> Tensor:
    return (counts / counts.sum()).log().clamp(min=NEVER)


def draw(count: int, size: int, processor: torch.device) -> Tensor:
    return torch.randint(count, (size,), device=processor)


def steps_for(samples: int, settings: ProbeSettings) -> int:
    """Few samples get few steps: with more, the classifier learns them by heart."""
    wanted = ceil(samples * settings.passes / settings.batch_size)
    return min(max(wanted, settings.min_steps), settings.steps)


def train(
    model: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    settings: ProbeSettings,
    seed: int,
    what: str,
    half: bool = False,
) -> Curve:
    """`loss` draws its own batch."""
    phases = min(steps, PHASES)
    schedule = Training(
        epochs=phases, batch_size=2, lr=settings.lr, weight_decay=settings.weight_decay
    )
    return fit(model, lambda _: loss(), 2 * ceil(steps / phases), schedule, seed, what, half=half)
