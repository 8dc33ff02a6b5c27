"""The clients' files of PFLlib and HtFLlib."""

import os

import numpy as np
import pytest

from cefi import CefiError
from cefi.data.own import limits, read_own
from cefi.data.spec import DatasetSpec

PIXELS = np.random.default_rng(0).integers(256, size=(12, 8, 1, 6, 6)).astype(np.uint8)
SCALED = (PIXELS.astype(np.float32) / 255 - 0.5) / 0.5


def write(root, inputs=SCALED):
    """Each of twelve clients has six training and two test samples, of its own two classes."""
    for split, rows in (("train", slice(6)), ("test", slice(6, 8))):
        (root / split).mkdir()
        for client, x in enumerate(inputs):
            data = {"x": x[rows], "y": (client + np.arange(8) % 2)[rows]}
            np.savez_compressed(root / split / f"{client}.npz", data=data)


def read(path):
    return read_own(path, DatasetSpec(path=str(path)))


def test_each_client_is_a_site_with_its_own_split_and_pixels(tmp_path):
    write(tmp_path)
    data = read(tmp_path)
    assert data.site_names == [f"client {client}" for client in range(12)]
    for client in range(12):
        own = data.sites == client
        assert np.array_equal(data.inputs[own], PIXELS[client])
        assert data.labels[own].tolist() == [client, client + 1] * 4
        assert data.is_test[own].tolist() == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("shape", "modality", "read_as"),
    [((1, 6, 6), "image", (1, 6, 6)), ((3, 1, 12), "series", (3, 12)), ((36,), "vector", (36,))],
)
def test_other_values_stay_as_they_are(shape, modality, read_as, tmp_path):
    write(tmp_path, SCALED.reshape(12, 8, *shape) * 0.9)
    data = read(tmp_path)
    assert data.modality == modality
    assert np.array_equal(data.inputs[0], SCALED[0, 0].reshape(read_as) * 0.9)


def test_a_pickles_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(tmp_path)
    np.savez(tmp_path / "test/3.npz", data={"x": MakesAFolder()})
    with pytest.raises(CefiError, match=r"test/3\.npz cannot be read: it asks for \w+\.mkdir"):
        read(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), r"Missing: \['test/3\.npz'\]"),
        (lambda file: file.write_bytes(file.read_bytes()[:99]), r"test/3\.npz is damaged"),
        (lambda file: np.savez(file, x=[1], y=[1]), "a dictionary of x and y"),
        (lambda file: np.savez(file, data={"x": [[4, 9]], "y": [0]}), "tokens of text"),
        (lambda file: np.savez(file, data={"x": [[0.5]], "y": [0]}), "differ in shape"),
    ],
)
def test_a_bad_file_is_named(spoil, cause, tmp_path):
    write(tmp_path)
    spoil(tmp_path / "test/3.npz")
    with pytest.raises(CefiError, match=cause):
        read(tmp_path)


def test_the_limit_is_on_all_the_files_together(tmp_path, monkeypatch):
    write(tmp_path)
    monkeypatch.setattr(limits, "ARRAY_BYTES", 5000)
    with pytest.raises(CefiError, match="over the limit of 5,000"):
        read(tmp_path)
