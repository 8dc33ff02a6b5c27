"""A convolution with max pooling that a CPU computes in the frequency domain.

On the CNN's small maps, 5x5 kernels then take a third of the multiplications. The transforms are
matrix products, which beat `torch.fft` at these sizes, and autograd derives the rest.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from cefi.core.storage import Array

# Where it pays. On larger maps the transforms cost more, and on smaller batches the kernel's does.
SIDES, LEAST_CHANNELS, LEAST_BATCH = range(6, 17), 16, 32


class Transforms(NamedTuple):
    """Real matrices. A complex number is two entries, and a complex factor a 2x2 block."""

    rows: Array
    columns: Array
    kernel: Array
    columns_back: Array
    rows_back: Array


class PooledConvolution(nn.Conv2d):
    """A padded convolution with an odd kernel, then 2x2 max pooling."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2)

    def forward(self, images: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        pays = count >= LEAST_BATCH and channels >= LEAST_CHANNELS
        if pays and height in SIDES and width in SIDES and images.device.type == "cpu":
            return self.spectral(images)
        return max_pool2d(super().forward(images), 2)

    def spectral(self, images: Tensor) -> Tensor:
        """The batch is the innermost axis throughout, so that no step needs a copy."""
        count, inputs, height, width = images.shape
        outputs = self.out_channels
        rows, columns, kernel, columns_back, rows_back = (
            torch.from_numpy(matrix).to(images.dtype)
            for matrix in _transforms(height, width, self.kernel_size[0])
        )
        bands = len(rows) // 2

        pixels = images.permute(0, 2, 3, 1).reshape(count, -1).T.contiguous()
        spectrum = (rows @ pixels.view(height, -1)).view(bands, 2 * width, -1)
        spectrum = columns.expand(bands, -1, -1).bmm(spectrum).view(-1, 2 * inputs, count)

        factors = kernel @ self.weight.reshape(outputs * inputs, -1).T
        factors = factors.view(-1, 2, 2, outputs, inputs).transpose(2, 3)
        mixed = factors.reshape(-1, 2 * outputs, 2 * inputs).bmm(spectrum)

        maps = columns_back.expand(bands, -1, -1).bmm(mixed.view(bands, -1, outputs * count))
        maps = (rows_back @ maps.view(2 * bands, -1)).view(1, len(rows_back), -1, outputs * count)
        pooled = max_pool2d(maps.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        pooled = pooled.reshape(-1, count).T.contiguous().view(count, height // 2, -1, outputs)
        assert self.bias is not None
        return (pooled + self.bias).permute(0, 3, 1, 2)


@cache
def _transforms(height: int, width: int, size: int) -> Transforms:
    # A period has one margin of zeros, which pads both ends as the convolution wraps around.
    tall, wide = height + size // 2, width + size // 2
    bands = np.arange(tall // 2 + 1)  # real inputs make the other half redundant

    def along_rows(places: Array) -> Array:
        return np.exp(-2j * np.pi * np.outer(bands, places) / tall)

    def along_columns(places: Array) -> Array:
        return np.exp(-2j * np.pi * np.outer(np.arange(wide), places) / wide)

    def rows(count: int, weights: Array) -> Array:
        return _blocks(weights * along_rows(np.arange(count)))[:, :, 0].reshape(-1, count)

    def columns(count: int) -> Array:
        return _blocks(along_columns(np.arange(count))).reshape(-1, 2 * count)

    taps = size // 2 - np.arange(size)
    mirrored = np.where(2 * bands % tall == 0, 1, 2)[:, None]
    # Pooling never reads an odd side's last row or column.
    return Transforms(
        rows(height, np.ones(1)),
        columns(width),
        _blocks(np.kron(along_rows(taps), along_columns(taps))).reshape(-1, size * size),
        np.ascontiguousarray(columns(width // 2 * 2).T / wide),
        np.ascontiguousarray(rows(height // 2 * 2, mirrored).T / tall),
    )


def _blocks(factors: Array) -> Array:
    """Complex `[A, B]` as real `[A, 2, 2, B]`: the output's part, and then the input's."""
    blocks = np.array([[factors.real, -factors.imag], [factors.imag, factors.real]])
    return np.ascontiguousarray(blocks.transpose(2, 0, 1, 3))
