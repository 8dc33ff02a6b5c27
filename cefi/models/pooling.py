"""Average pooling to a fixed grid."""

import torch
from torch import Tensor, nn


class GridAverage(nn.Module):
    """`nn.AdaptiveAvgPool2d`, whose own backward pass on CUDA adds in no fixed order."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, maps: Tensor) -> Tensor:
        for axis in (2, 3):
            length, means = maps.shape[axis], []
            for cell in range(self.side):
                start, end = cell * length // self.side, -(-(cell + 1) * length // self.side)
                means.append(maps.narrow(axis, start, end - start).mean(axis))
            maps = torch.stack(means, axis)
        return maps
