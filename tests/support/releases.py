"""Tiny made-up data sets in the publishers' file formats."""

import gzip
import io
import tarfile
import zipfile

import numpy as np

RNG = np.random.default_rng(0)
GREY = RNG.integers(256, size=(30, 28, 28), dtype=np.uint8)
COLOUR = RNG.integers(256, size=(30, 3072), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 10


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def mnist_files(packed=True):
    files = {
        f"{split}-{kind}-ubyte": idx(values[rows])
        for split, rows in (("train", slice(20)), ("t10k", slice(20, 30)))
        for kind, values in (("images-idx3", GREY), ("labels-idx1", LABELS))
    }
    return {f"{n}.gz": gzip.compress(c, mtime=0) for n, c in files.items()} if packed else files


def tar(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
