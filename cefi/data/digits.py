"""scikit-learn's bundled 8x8 handwritten digits, which need no download."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from cefi.data.dataset import Dataset


def read_digits(files: Sequence[Path] = ()) -> Dataset:
    digits = load_digits()
    images = np.rint(digits.images[:, None] * 255 / 16).astype(np.uint8)
    return Dataset("image", images, digits.target, [str(name) for name in digits.target_names])


def read_turned_digits(files: Sequence[Path] = ()) -> Dataset:
    """A stand-in for another domain: every digit mirrored along its diagonal."""
    digits = read_digits()
    return replace(digits, inputs=digits.inputs.swapaxes(2, 3).copy())
