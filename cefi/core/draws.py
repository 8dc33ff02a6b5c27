"""torch's random state, seeded for one purpose at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cefi.core.seeds import derive

# A process has one default generator, so the threads that seed it take it in turn.
SEEDING = threading.RLock()


@contextmanager
def seeded(seed: int, *purpose: str | int) -> Iterator[None]:
    """Seed the CPU and the current card, and give the caller's random state back afterwards."""
    cards = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(derive(seed, *purpose))
        if cards:
            torch.cuda.manual_seed(derive(seed, *purpose))
        yield
