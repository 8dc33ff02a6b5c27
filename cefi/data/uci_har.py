"""UCI-HAR's accelerometer windows: `total_acc`, which keeps gravity and so tells postures apart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import Dataset, split_marks
from cefi.data.release import Release

SPLITS = ("train", "test")
SIGNALS = [f"total_acc_{axis}" for axis in "xyz"]
WINDOW = 128


def read_uci_har(files: Sequence[Path]) -> Dataset:
    tables = [f"{stem}_{split}.txt" for stem in (*SIGNALS, "y", "subject") for split in SPLITS]
    release = Release(files, [*tables, "activity_labels.txt"])
    sizes = {split: len(release.parse(f"y_{split}.txt", _numbers)) for split in SPLITS}

    def column(stem: str, width: int = 1) -> Array:
        parts = []
        for split, size in sizes.items():
            parts.append(release.parse(f"{stem}_{split}.txt", _numbers))
            if len(parts[-1]) != size * width:
                raise CefiError(
                    f"{stem}_{split}.txt and y_{split}.txt of UCI-HAR differ in length, "
                    "so one is damaged. Put a whole copy in its place."
                )
        return np.concatenate(parts)

    return Dataset(
        "series",
        np.stack([column(signal, WINDOW).reshape(-1, WINDOW) for signal in SIGNALS], axis=1),
        column("y").astype(np.int64) - 1,
        release.parse("activity_labels.txt", lambda raw: raw.decode().lower().split()[1::2]),
        split_marks(*sizes.values()),
        groups=column("subject").astype(np.int64),
    )


def _numbers(content: bytes) -> Array:
    return np.array(content.decode("utf-8-sig").split(), np.float32)
