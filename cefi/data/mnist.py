"""MNIST and Fashion-MNIST, from their idx files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cefi.core.storage import Array
from cefi.data.dataset import Dataset, split_marks
from cefi.data.release import Release

GARMENTS = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
IMAGES = [f"{split}-images-idx3-ubyte" for split in ("train", "t10k")]
LABELS = [f"{split}-labels-idx1-ubyte" for split in ("train", "t10k")]


def read_mnist(files: Sequence[Path]) -> Dataset:
    return _read(files, [str(digit) for digit in range(10)])


def read_fashion_mnist(files: Sequence[Path]) -> Dataset:
    return _read(files, GARMENTS)


def _read(files: Sequence[Path], class_names: Sequence[str]) -> Dataset:
    release = Release(files, IMAGES + LABELS)
    images = [release.parse(name, _idx) for name in IMAGES]
    labels = np.concatenate([release.parse(name, _idx) for name in LABELS])
    is_test = split_marks(*map(len, images))
    return Dataset("image", np.concatenate(images)[:, None], labels, class_names, is_test)


def _idx(content: bytes) -> Array:
    if content[:3] != b"\0\0\x08":
        raise ValueError("it is not an idx file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
