"""CIFAR-10, and CIFAR-100 by its coarse or fine classes, from the binary or the Python release."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cefi.core.storage import Array
from cefi.data.dataset import Dataset, split_marks
from cefi.data.pickles import load_arrays
from cefi.data.release import Release

PIXELS = 3 * 32 * 32


def read_cifar10(files: Sequence[Path]) -> Dataset:
    batches = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    return _read(files, batches, ["labels"], "batches.meta.txt", ("batches.meta", "label_names"))


def read_cifar100(files: Sequence[Path]) -> Dataset:
    labels = ["coarse_labels", "fine_labels"]
    meta = ("meta", "coarse_label_names")
    return _read(files, ["train", "test"], labels, "coarse_label_names.txt", meta)


def read_cifar100_fine(files: Sequence[Path]) -> Dataset:
    labels, meta = ["coarse_labels", "fine_labels"], ("meta", "fine_label_names")
    return _read(files, ["train", "test"], labels, "fine_label_names.txt", meta, by_fine=True)


def _read(
    files: Sequence[Path],
    batches: list[str],
    label_keys: list[str],
    names_file: str,
    pickled_names: tuple[str, str],
    by_fine: bool = False,
) -> Dataset:
    binaries = [f"{batch}.bin" for batch in batches]
    release = Release(files, [*batches, *binaries, names_file, pickled_names[0]])
    if any(name in release for name in binaries):
        parts = [release.parse(name, partial(_binary, len(label_keys))) for name in binaries]
        names = release.parse(names_file, lambda content: content.decode().split())
    else:
        parts = [release.parse(name, partial(_pickled, label_keys)) for name in batches]
        names = release.parse(pickled_names[0], lambda raw: _unpickle(raw)[pickled_names[1]])
    records = np.concatenate(parts)
    return Dataset(
        "image",
        records[:, -PIXELS:].reshape(-1, 3, 32, 32),
        records[:, 1 if by_fine else 0],
        names,
        split_marks(len(records) - len(parts[-1]), len(parts[-1])),
        fine_labels=records[:, 1] if len(label_keys) == 2 and not by_fine else None,
    )


def _binary(label_bytes: int, content: bytes) -> Array:
    if not content or len(content) % (label_bytes + PIXELS):
        raise ValueError("it does not hold a whole number of images")
    return np.frombuffer(content, np.uint8).reshape(-1, label_bytes + PIXELS)


def _pickled(label_keys: list[str], content: bytes) -> Array:
    batch = _unpickle(content)
    return np.column_stack([*(np.uint8(batch[key]) for key in label_keys), batch["data"]])


def _unpickle(content: bytes) -> Any:
    return load_arrays(io.BytesIO(content))
