"""An `.npz` with `x_train, y_train, x_test, y_test`, or with `x, y`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import Dataset, Modality, hash_words, split_marks
from cefi.data.own import limits
from cefi.data.own.labels import check_split, index_labels, plain
from cefi.data.spec import DatasetSpec

LAYOUTS = (
    (("x_train", "y_train"), ("x_test", "y_test")),
    (("x", "y"),),
    (("x_train", "y_train"),),
)


def read_npz(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    parts = _load(path, notes)
    labels, names = index_labels(np.concatenate([y.astype(str) for _, y in parts]), notes)
    is_test = None
    if len(parts) == 2:
        is_test = split_marks(len(parts[0][1]), len(parts[1][1]))
        check_split(labels, is_test, names, notes)
    modality, inputs = _shape(np.concatenate([x for x, _ in parts]), spec, notes)
    return Dataset(modality, inputs, labels, names, is_test, notes=notes)


def _load(path: Path, notes: list[str]) -> list[tuple[Array, Array]]:
    try:
        with zipfile.ZipFile(path) as packed:
            size = sum(member.file_size for member in packed.infolist())
        limits.at_most(size, limits.ARRAY_BYTES, "bytes of arrays")
        with np.load(path, allow_pickle=False) as archive:
            keys = {key.strip().lower(): key for key in archive.files}
            layout = next((pairs for pairs in LAYOUTS if keys.keys() >= set(sum(pairs, ()))), None)
            if not layout or (len(layout) == 1 and keys.keys() & {"x_test", "y_test"}):
                wanted = "x_train, y_train, x_test and y_test, or x and y"
                raise CefiError(f"it holds {archive.files}, but needs {wanted}")
            if unused := sorted(keys.keys() - set(sum(layout, ()))):
                notes.append(f"The arrays {unused} are not used.")
            parts = [_pair(archive[keys[x]], archive[keys[y]], x, y) for x, y in layout]
    except CefiError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        remedy = "Save plain arrays of numbers or strings, not of objects, with numpy.savez."
        raise CefiError(f"it cannot be read: {error}. {remedy}") from error
    if parts[0][0].shape[1:] != parts[-1][0].shape[1:]:
        raise CefiError(f"x_train is {parts[0][0].shape}, but x_test is {parts[-1][0].shape}")
    return parts


def _pair(x: Array, y: Array, x_name: str, y_name: str) -> tuple[Array, Array]:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.ndim != 1 or not x.ndim or len(x) != len(y) or not x.size:
        raise CefiError(
            f"{x_name} is {x.shape} and {y_name} {y.shape}; each sample needs one label"
        )
    limits.at_most(len(y), limits.SAMPLES, "samples")
    if y.dtype.kind == "f":
        if len(bad := np.flatnonzero(~np.isfinite(y) | (y != y.round()))):
            raise CefiError(f"{y_name}[{bad[0]}] is {y[bad[0]]}, which is no class")
        y = y.astype(np.int64)
    return x, np.char.decode(y) if y.dtype.kind == "S" else y


def _shape(x: Array, spec: DatasetSpec, notes: list[str]) -> tuple[Modality, Array]:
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
        notes.append(f"{missing} values are NaN. Each device fills in its own channel's mean.")
    return modality, x
