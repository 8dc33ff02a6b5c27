"""The clients' files that PFLlib and HtFLlib write: `train/0.npz`, `test/0.npz`, and so on."""

import zipfile
import zlib
from pathlib import Path
from pickle import UnpicklingError

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import Dataset
from cefi.data.own import limits
from cefi.data.own.arrays import as_inputs, read_header, with_labels
from cefi.data.own.labels import check_split, index_labels
from cefi.data.pickles import load_arrays
from cefi.data.spec import DatasetSpec

SPLITS = ("train", "test")
_DAMAGE = (ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error, UnpicklingError)


def client_numbers(path: Path) -> list[int]:
    """The clients that have a file in this folder; none if it is another kind of folder."""
    files = (file for split in SPLITS for file in (path / split).glob("*.npz"))
    return sorted({int(file.stem) for file in files if file.stem.isdecimal()})


def read_clients(path: Path, spec: DatasetSpec) -> Dataset:
    """Reads each client as a site, with its own training and test samples."""
    clients = client_numbers(path)
    files = [Path(split, f"{client}.npz") for split in SPLITS for client in clients]
    if absent := [str(file) for file in files if not (path / file).is_file()]:
        raise CefiError(f"each client needs a file in train/ and in test/. Missing: {absent[:5]}")
    _check_size(path, files)
    parts = [_read_client(path, file) for file in files]
    if len(shapes := {x.shape[1:] for x, _ in parts}) > 1:
        raise CefiError(f"the clients' samples differ in shape: {sorted(shapes)}")

    notes = [
        f"It holds the files of {len(clients)} clients, as PFLlib and HtFLlib write them. Each "
        "client is a site, and keeps its test samples. The shared set is taken from the clients' "
        "training samples."
    ]
    sizes = [len(y) for _, y in parts]
    sites = np.repeat(np.tile(np.arange(len(clients)), 2), sizes)
    is_test = np.repeat(np.arange(len(files)) >= len(clients), sizes)
    labels, names = index_labels(np.concatenate([y for _, y in parts]), notes)
    check_split(labels, is_test, names, notes)
    modality, inputs = as_inputs(_joined([x for x, _ in parts], notes), spec, notes)
    site_names = [f"client {client}" for client in clients]
    return Dataset(
        modality, inputs, labels, names, is_test, groups=sites, notes=notes, site_names=site_names
    )


def _check_size(path: Path, files: list[Path]) -> None:
    size = 0
    for file in files:
        if not zipfile.is_zipfile(path / file):
            raise CefiError(f"{file} is damaged, or is no .npz file")
        size += limits.unpacked(path / file, limits.ARRAY_BYTES)
    limits.at_most(size, limits.ARRAY_BYTES, "bytes, unpacked,")


def _read_client(path: Path, file: Path) -> tuple[Array, Array]:
    """Its inputs and labels, which are pickled as a dictionary in the array `data`."""
    try:
        with zipfile.ZipFile(path / file) as archive, archive.open("data.npy") as member:
            read_header(member)
            content = load_arrays(member).item()
        x, y = np.asarray(content["x"]), np.asarray(content["y"])
    except (KeyError, AttributeError) as error:
        raise CefiError(f"{file} does not hold `data`, a dictionary of x and y") from error
    except _DAMAGE as error:
        raise CefiError(f"{file} cannot be read: {error}") from error
    if x.dtype == object or (x.ndim == 2 and x.dtype.kind in "iu"):
        raise CefiError(f"{file} holds tokens of text, and only images, series or vectors are read")
    return with_labels(x, y, f"x of {file}", "y")


def _joined(parts: list[Array], notes: list[str]) -> Array:
    """All the clients' inputs, as they were before the libraries prepared them for a network."""
    if parts[0].ndim != 4:
        return np.concatenate(parts)
    if parts[0].shape[2] == 1:  # a sensor's series, as an image of one row
        return np.concatenate(parts)[:, :, 0]
    pixels = []
    for part in parts:
        levels = (part + 1.0) * 127.5
        pixels.append(np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8))
        if not np.allclose(levels, pixels[-1], rtol=0, atol=1e-3):
            return np.concatenate(parts)
    notes.append("The pixels, which were scaled to lie from -1 to 1, are 0 to 255 again.")
    return np.concatenate(pixels)
