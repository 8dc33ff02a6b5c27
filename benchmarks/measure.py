"""Timing, and the inputs that several benchmarks share."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from cefi.data.download import ensure
from cefi.data.mnist import read_fashion_mnist
from cefi.data.sources import FASHION_MNIST

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least processor time of `repeats` calls, which other processes disturb little."""
    seconds = []
    for _ in range(repeats):
        torch.manual_seed(0)
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def multiply_rate() -> float:
    """Floating-point operations a second."""
    matrix = torch.randn(1024, 1024)
    return 2 * 1024**3 / timed(lambda: matrix @ matrix, 10)[0]


def views(samples: int, devices: int = 3, width: int = 576) -> list[Tensor]:
    """Made-up features as wide as the CNN's: noisy views of 64 common factors."""
    torch.manual_seed(0)
    common = torch.randn(samples, 64)
    return [
        (common @ torch.randn(64, width) / 8 + torch.randn(samples, width)).relu()
        for _ in range(devices)
    ]


@cache
def fashion_mnist(data_dir: Path) -> tuple[Tensor, Tensor]:
    """The training images and labels."""
    ensure(FASHION_MNIST, data_dir)
    data = read_fashion_mnist(FASHION_MNIST.found(data_dir))
    return torch.from_numpy(data.inputs[:60_000]), torch.from_numpy(data.labels[:60_000]).long()
