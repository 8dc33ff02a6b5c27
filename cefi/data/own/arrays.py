"""An `.npz` with inputs and labels, for the whole or for each split."""

import re
import zipfile
import zlib
from itertools import product
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import Dataset, Modality, hash_words
from cefi.data.own import limits
from cefi.data.own.labels import SPLITS, check_split, index_labels, plain, tested_split
from cefi.data.spec import DatasetSpec

WORDS = {
    "x": r"xs?|images?|imgs?|data|features?|inputs?",
    "y": r"ys?|labels?|targets?",
}


def read_npz(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    try:
        limits.unpacked(path, limits.ARRAY_BYTES)
        with np.load(path, allow_pickle=False) as archive:
            keys = _keys(archive.files, notes)
            shapes = [_stored_shape(archive, x) for x, _ in keys.values()]
            if len({shape[1:] for shape in shapes}) > 1:
                raise CefiError(f"the inputs' shapes do not match: {shapes}")
            is_flat = len(shapes[0]) == 2 or spec.modality == "vector"
            limits.table(sum(sum(shape[:1]) for shape in shapes), prod(shapes[0][1:]) * is_flat)
            parts = [with_labels(archive[x], archive[y], x, y) for x, y in keys.values()]
    except CefiError:
        raise
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        remedy = "Save plain arrays of numbers or strings, not of objects, with numpy.savez."
        raise CefiError(f"it cannot be read: {error}. {remedy}") from error
    labels, names = index_labels(np.concatenate([y.astype(str) for _, y in parts]), notes)
    tested = tested_split(keys, notes)
    is_test = np.repeat([split == tested for split in keys], [len(y) for _, y in parts])
    if tested:
        check_split(labels, is_test, names, notes)
    modality, inputs = as_inputs(np.concatenate([x for x, _ in parts]), spec, notes)
    return Dataset(modality, inputs, labels, names, is_test if tested else None, notes=notes)


def _keys(files: list[str], notes: list[str]) -> dict[str, tuple[str, str]]:
    """The names of each split's inputs and labels, such as `x_train` or `train_images`."""
    found: dict[tuple[str, str], str] = {}
    for key in sorted(files, key=lambda key: (len(key.strip()), key)):
        for split, (role, words) in product(("", *SPLITS), WORDS.items()):
            part = f"({SPLITS.get(split, '')})"
            if re.fullmatch(rf"{part}[_ -]?({words})|({words})[_ -]?{part}", key.strip().lower()):
                found.setdefault((split, role), key)
    pairs = {
        s: (found[s, "x"], found[s, "y"])
        for s in ("", *SPLITS)
        if {(s, "x"), (s, "y")} <= found.keys()
    }
    is_split = "train" in pairs and ("test" in pairs or "" not in pairs)
    pairs = {split or "train": pair for split, pair in pairs.items() if bool(split) == is_split}
    if not pairs or ("test" not in pairs and any(split == "test" for split, _ in found)):
        raise CefiError(
            f"it holds {files}, but needs x_train, y_train, x_test and y_test, or x and y"
        )
    if unused := sorted(set(files) - set(sum(pairs.values(), ()))):
        notes.append(f"The arrays {unused} are not used.")
    return pairs


def _stored_shape(archive: Any, key: str) -> tuple[int, ...]:
    with archive.zip.open(f"{key}.npy") as file:
        return read_header(file)


def read_header(file: IO[bytes]) -> tuple[int, ...]:
    """Reads up to an `.npy` file's content, and gives its shape."""
    is_first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)[0]


def with_labels(x: Array, y: Array, x_name: str, y_name: str) -> tuple[Array, Array]:
    """The inputs, and one label for each, which may have been a column or one-hot."""
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.ndim != 1 or not x.ndim or len(x) != len(y) or not x.size:
        raise CefiError(
            f"{x_name} is {x.shape} and {y_name} {y.shape}; each sample needs one label"
        )
    if y.dtype.kind == "f":
        if len(bad := np.flatnonzero(~np.isfinite(y) | (y != y.round()))):
            raise CefiError(f"{y_name}[{bad[0]}] is {y[bad[0]]}, which is no class")
        y = y.astype(np.int64)
    return x, np.char.decode(y) if y.dtype.kind == "S" else y


def as_inputs(x: Array, spec: DatasetSpec, notes: list[str]) -> tuple[Modality, Array]:
    """The modality that the shape suggests, and the inputs with their channels first."""
    if x.dtype.kind in "US" and x.ndim == 1:
        texts = np.char.decode(x) if x.dtype.kind == "S" else x
        return "text", hash_words([plain(text) for text in texts.tolist()])
    if x.dtype.kind not in "biuf" or x.ndim > 4:
        raise CefiError(
            f"the inputs are {x.dtype} of shape {x.shape}: no images, series or vectors"
        )
    is_square = x.ndim == 3 and x.shape[1] == x.shape[2]
    is_image = x.ndim == 4 or is_square or (x.ndim == 3 and x.dtype == np.uint8)
    modality: Modality = spec.modality or (
        "image" if is_image else "series" if x.ndim == 3 else "vector"
    )

    given = x.shape
    if modality == "vector":
        x = x.reshape(len(x), -1)
    elif x.ndim == (3 if modality == "image" else 2):
        x = x[:, None]
    elif x.shape[-1] < x.shape[1]:
        x = np.moveaxis(x, -1, 1)  # the channels are the shorter of the two outer axes
    notes.append(f"Inputs of shape {given} are read as {modality} data of shape {x.shape}.")

    if modality == "image" and x.dtype.kind in "iu" and x.min() >= 0 and x.max() <= 255:
        return modality, x.astype(np.uint8)
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    if np.isinf(x).any():
        raise CefiError(f"sample {np.argwhere(np.isinf(x))[0, 0]} holds an infinite or huge value")
    if missing := int(np.isnan(x).sum()):
        notes.append(f"{missing} values are NaN. Each member fills in its own channel's mean.")
    return modality, x
