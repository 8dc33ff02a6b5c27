"""A frozen encoder's features on disk: a file for each chunk of the data set's rows."""

from pathlib import Path

import numpy as np

from cefi.core.storage import Array, read_array

CHUNK = 512


def chunk_file(folder: Path, index: int) -> Path:
    return folder / f"chunk_{index:05}.npz"


def read_rows(folder: Path, rows: Array) -> Array:
    """The features of `rows`, in their order, with one chunk in memory at a time."""
    features = None
    for index in np.unique(rows // CHUNK):
        chunk = read_array(chunk_file(folder, index), "features")
        if features is None:
            features = np.empty((len(rows), chunk.shape[1]), chunk.dtype)
        inside = rows // CHUNK == index
        features[inside] = chunk[rows[inside] % CHUNK]
    assert features is not None
    return features
