"""A fair sample of many rows, which is the same every time."""

from typing import Any, TypeVar

import numpy as np

ENOUGH_FOR_A_MEDIAN = 512
Rows = TypeVar("Rows", bound=Any)


def thinned(rows: Rows, most: int = ENOUGH_FOR_A_MEDIAN) -> Rows:
    """Keeps at most so many rows of an array or a tensor, in their order.

    They are drawn by lot, since every n-th row would be of one class where classes come in cycles.
    """
    if len(rows) <= most:
        return rows
    kept: Rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
    return kept
