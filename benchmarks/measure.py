"""Timing, and the inputs that several benchmarks share."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import TypeVar

import torch
from torch import Tensor

from cefi.data.download import ensure
from cefi.data.mnist import read_fashion_mnist
from cefi.data.sources import FASHION_MNIST

T = TypeVar("T")
U = TypeVar("U")


def timed(work: Callable[[], T], repeats: int = 1, seed: int = 0) -> tuple[float, T]:
    """The least processor time of `repeats` calls, which other processes disturb little."""
    seconds = []
    for _ in range(repeats):
        torch.manual_seed(seed)
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def race(theirs: Callable[[], T], ours: Callable[[], U], rounds: int = 3) -> tuple[float, T, U]:
    """How many times faster `ours` is, and both results.

    The two take turns and the median counts, since a shared machine's speed drifts.
    """
    ratios = []
    for _ in range(rounds):
        (slow, reference), (fast, found) = timed(theirs), timed(ours)
        ratios.append(slow / fast)
    return median(ratios), reference, found


def multiply(operations: int) -> None:
    """So many floating-point operations, as products of large matrices."""
    matrix, product = torch.randn(2, 1024, 1024)
    for _ in range(round(operations / 2 / 1024**3)):
        torch.mm(matrix, matrix, out=product)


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


def medians(turns: int, *works: Callable[[], object], calls: int = 1) -> list[float]:
    """Seconds by the clock. They take turns, since a machine's speed drifts. With one call in a
    turn, a brief work runs on caches that the others have emptied."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(turns):
        for work, own in zip(works, seconds, strict=True):
            for _ in range(calls):
                started = time.perf_counter()
                work()
                own.append(time.perf_counter() - started)
    return [median(own) for own in seconds]
