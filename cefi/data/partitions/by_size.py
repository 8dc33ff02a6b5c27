"""The paper's partitions for unequal classes (IMDB): about equal samples on every device."""

import numpy as np

from cefi.core.storage import Array
from cefi.data.partitions import layouts
from cefi.data.partitions.assign import Request, deal

# The paper's thresholds of 5,000 and 1,000, as shares of IMDB's 54,214 training samples.
LARGE, MEDIUM = 5000 / 54_214, 1000 / 54_214


def anchored(request: Request, anchor: float = 0.15) -> Array:
    """Every device gets 15% of each class; the rest goes to two devices, or one if it is small."""
    anchor *= min(1, 3 / request.devices)  # the anchors of three devices, spread over more
    rest = _designate(request, large=2, medium=2)
    shares = anchor + (1 - anchor * request.devices) * rest
    return deal(request.labels, shares, request.rng)


def balanced(request: Request) -> Array:
    """Large classes go to three devices, medium ones to two, small ones to one."""
    return deal(request.labels, _designate(request, large=3, medium=2), request.rng)


def disjoint(request: Request) -> Array:
    layouts.disjoint(request.classes, request.devices)
    return deal(request.labels, _designate(request, large=1, medium=1), request.rng)


def _designate(request: Request, large: int, medium: int) -> Array:
    """Shares `[C, K]`: the largest class first, each to the devices that hold the least so far."""
    sizes = np.bincount(request.labels, minlength=request.classes) / len(request.labels)
    shares = np.zeros((request.classes, request.devices))
    for label in np.argsort(-sizes, kind="stable"):
        count = large if sizes[label] >= LARGE else medium if sizes[label] >= MEDIUM else 1
        holders = np.argsort(sizes @ shares, kind="stable")[:count]
        shares[label, holders] = 1 / len(holders)
    return shares
