"""Timing, for the benchmarks."""

import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

import torch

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


def medians(turns: int, *works: Callable[[], object], calls: int = 1) -> list[float]:
    """The median seconds of each work, by the clock.

    They take turns, since a machine's speed drifts. With one call in a turn, a brief work runs on
    caches that the others have emptied.
    """
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(turns):
        for work, own in zip(works, seconds, strict=True):
            for _ in range(calls):
                started = time.perf_counter()
                work()
                own.append(time.perf_counter() - started)
    return [median(own) for own in seconds]
