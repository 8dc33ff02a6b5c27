"""Tiny made-up samples of a published data set's kind and classes, for a rehearsal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cefi.data.catalogue import DATASETS, FINE_PER_COARSE
from cefi.data.dataset import Dataset, Modality, split_marks

SHAPES: dict[Modality, tuple[int, ...]] = {"image": (3, 8, 8), "series": (3, 16), "vector": (8,)}


def read_made_up(files: Sequence[Path], like: str, size: Sequence[int]) -> Dataset:
    real, rng, count = DATASETS[like], np.random.default_rng(list(like.encode())), sum(size)
    fine = rng.permutation(count) % (real.classes * FINE_PER_COARSE)
    labels, names = fine // FINE_PER_COARSE, [str(label) for label in range(real.classes)]
    is_test, groups = (
        split_marks(*size),
        rng.integers(real.sites, size=count) if real.sites else None,
    )
    for modality, shape in SHAPES.items():
        if modality == real.modality:
            values = rng.uniform(64, 192, (real.classes, *shape))[labels]
            values = (values + rng.normal(0, 30, values.shape)).clip(0, 255)
            inputs = values.astype(np.uint8 if modality == "image" else np.float32)
            return Dataset(modality, inputs, labels, names, is_test, fine, groups)
    words = labels[:, None] + rng.integers(3, size=(count, 6))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return Dataset.of_texts(texts, labels, names, is_test=is_test)
