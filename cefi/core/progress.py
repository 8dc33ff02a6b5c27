"""Progress bars for the loops of a fit, which appear once the fit as a whole has taken a while."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

PATIENCE = 2.0  # seconds

_shown: ContextVar[tuple[float, bool | None]] = ContextVar("shown", default=(0, False))


@contextmanager
def showing(wanted: bool | None) -> Iterator[None]:
    """Turns progress bars on or off. With None, they show only on a terminal."""
    token = _shown.set((time.monotonic() + PATIENCE, wanted))
    try:
        yield
    finally:
        _shown.reset(token)


def tracked(steps: range, what: str) -> Iterable[int]:
    start, wanted = _shown.get()
    if wanted is False:
        return steps
    delay = max(0, start - time.monotonic())
    return tqdm(steps, what, leave=False, delay=delay, disable=False if wanted else None)
