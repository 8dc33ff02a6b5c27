"""torch's random state, seeded for one purpose at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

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


class Discarding(TorchFunctionMode):
    """For modules whose first weights will be overwritten. They are drawn from a generator of this
    thread's own, so they disturb neither the caller's draws nor a fit in another thread."""

    DRAWS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "rand", "randn"})

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in self.DRAWS and not kwargs.get("generator"):
            first = args[0] if args else kwargs.get("tensor")
            place = getattr(first, "device", kwargs.get("device") or "cpu")
            kwargs = {**kwargs, "generator": torch.Generator(place)}
        return func(*args, **kwargs)
