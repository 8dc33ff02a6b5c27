"""Layers that several models share."""

import torch
from torch import Tensor, nn

from cefi.core.thinning import thinned

MOST_ROWS = 8192  # from which a channel's mean and deviation are estimated


class Standardise(nn.Module):
    """Scales each channel by the statistics of one device's own data. NaN becomes the mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, own: Tensor) -> None:
        super().__init__()
        values = thinned(own, MOST_ROWS).float()
        others = [axis for axis in range(own.dim()) if axis != 1]
        mean = values.nanmean(others, keepdim=True)
        deviation = (values - mean).square().nanmean(others, keepdim=True).sqrt()
        varies = deviation > 1e-6 * mean.abs()
        self.register_buffer("mean", mean.nan_to_num())
        self.register_buffer("scale", torch.where(varies, 1 / deviation, 0))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs.float() - self.mean) * self.scale).nan_to_num()


class UnitLength(nn.Module):
    """Scales each row to length 1."""

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features)


class Dropout(nn.Module):
    """`nn.Dropout`, with a mask from `rand`, which is faster than `bernoulli` on the CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        return values * torch.rand_like(values).ge_(self.rate).div_(1 - self.rate)


class Perceptron(nn.Sequential):
    """Two fully connected layers: the shape of every tail and CO layer (Sec. IV-A)."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__(
            nn.Linear(inputs, width), nn.ReLU(), Dropout(dropout), nn.Linear(width, classes)
        )
