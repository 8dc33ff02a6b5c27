"""Digests of samples, by their values and whatever holds them."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np


def digest_of_row(row: Any) -> bytes:
    """Numbers count by their value as float32."""
    try:
        values = np.asarray(row)
    except ValueError:  # a sample of several parts, such as a text and its tokens
        return hashlib.sha256(repr(row).encode()).digest()
    is_numeric = values.dtype.kind in "biuf"
    content = values.astype(np.float32).tobytes() if is_numeric else repr(values.tolist()).encode()
    return hashlib.sha256(content).digest()


def digest_of_records(rows: Iterable[bytes], labels: Iterable[Any]) -> bytes:
    """Gives one digest of rows' digests and their labels, whatever their order."""
    pairs = sorted(row + f"{label}\0".encode() for row, label in zip(rows, labels, strict=True))
    return hashlib.sha256(b"".join(pairs)).digest()
