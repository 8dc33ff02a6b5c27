"""Frozen encoders' features, kept by what they were computed from.

Encoding may take hours, and its job runs again after any edit to the code that reads data. It then
finds its features here, if the samples, the encoder and the arithmetic are still the same.
"""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cefi.bench.plan.job import CACHE, canonical, slug
from cefi.bench.stages.chunks import CHUNK, chunk_file
from cefi.core.errors import CefiError
from cefi.core.locks import exclusive
from cefi.core.storage import Array, read_array, write_arrays, write_json
from cefi.models.encoding import Samples

STORE = f"{CACHE}/encodings"
TOLERANCE = 1e-3  # between two float32 encodings, relative to their length


def digest_of_samples(samples: Samples) -> str:
    if isinstance(samples, list):
        return hashlib.sha256(canonical(samples).encode()).hexdigest()
    digest = hashlib.sha256(f"{samples.dtype} {list(samples.shape)}".encode())
    digest.update(samples.contiguous().numpy().data)
    return digest.hexdigest()


class Encoding:
    """The chunks of one encoder's features of one set of samples."""

    def __init__(self, store: Path, name: str, made_from: Mapping[str, Any]) -> None:
        self.made_from = {**made_from, "chunk": CHUNK}
        key = hashlib.sha256(canonical(self.made_from).encode()).hexdigest()[:16]
        self.folder = store / f"{slug(name)}-{key}"

    @contextmanager
    def opened(self, first_features: Array) -> Iterator[None]:
        """Holds the folder's lock, and starts anew if the encoder no longer computes the same.

        `first_features` are today's, in float32, of the first samples. They show changes that no
        digest does, such as another version of a library.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with exclusive(self.folder / ".lock"):
            first = self.folder / "first.npz"
            if not _is_near(_whole(first), first_features):
                for chunk in self.folder.glob("chunk_*.npz"):
                    chunk.unlink()
                write_json(self.folder / "made_from.json", self.made_from)
                write_arrays(first, {"features": first_features})
            yield

    def has(self, index: int) -> bool:
        return _whole(chunk_file(self.folder, index)) is not None

    def write(self, index: int, features: Array) -> None:
        write_arrays(chunk_file(self.folder, index), {"features": features})

    def link(self, index: int, folder: Path) -> None:
        """Puts a chunk in a job's folder too, where it takes no more space."""
        chunk, target = chunk_file(self.folder, index), chunk_file(folder, index)
        target.unlink(missing_ok=True)
        try:
            target.hardlink_to(chunk)
        except OSError:  # some file systems have no links
            shutil.copyfile(chunk, target)


def _whole(file: Path) -> Array | None:
    """The file's features, or None if it is absent or damaged."""
    try:
        return read_array(file, "features")
    except CefiError:
        return None


def _is_near(kept: Array | None, features: Array) -> bool:
    if kept is None or kept.shape != features.shape:
        return False
    return bool(np.linalg.norm(kept - features) <= TOLERANCE * np.linalg.norm(features))
