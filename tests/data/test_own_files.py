"""Image folders and .npz files."""

import numpy as np
import pytest
from PIL import Image

from cefi import CefiError
from cefi.data.own import read_own
from cefi.data.spec import DatasetSpec

UPRIGHT = Image.fromarray(np.repeat([0, 255], 128).reshape(16, 16).astype(np.uint8))


def read(path, **options):
    return read_own(path, DatasetSpec(path=str(path), **options))


def save(path, image=UPRIGHT, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def test_every_kind_of_image_gives_the_same_pixels(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    see_through = Image.merge("LA", [Image.new("L", (16, 16)), UPRIGHT.point(lambda v: 255 - v)])
    save(tmp_path / "a cat" / "grey.png")
    save(tmp_path / "a cat" / "palette.GIF", UPRIGHT.convert("P"))
    save(tmp_path / "a cat" / "large.bmp", UPRIGHT.convert("RGB").resize((48, 16), Image.NEAREST))
    save(tmp_path / "dog" / "alpha.png", see_through)
    save(
        tmp_path / "dog" / "deep.png", Image.fromarray(np.asarray(UPRIGHT).astype(np.uint16) * 257)
    )
    save(tmp_path / "dog" / "turned.png", UPRIGHT.rotate(90), exif=turned)
    for stray in (".DS_Store", "dog/._turned.png", "dog/Thumbs.db"):
        (tmp_path / stray).write_text("x")
    data = read(tmp_path)
    assert data.class_names == ["a cat", "dog"] and data.labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert (data.inputs == np.asarray(UPRIGHT)).all()
    assert "Thumbs.db" in data.notes[0]


def test_train_and_test_folders_are_the_split(tmp_path):
    for place in ("Test/b", "train/a", "train/b"):
        save(tmp_path / place / "1.png")
    data = read(tmp_path)
    assert data.is_test.tolist() == [True, False, False] and data.labels.tolist() == [1, 0, 1]


def test_a_class_may_be_called_train(tmp_path):
    for place in ("bus", "train"):
        save(tmp_path / place / "1.png")
    assert read(tmp_path).class_names == ["bus", "train"]


def test_a_broken_image_is_named(tmp_path):
    for place in "ab":
        save(tmp_path / place / "1.png")
    (tmp_path / "b" / "2.png").write_bytes((tmp_path / "b" / "1.png").read_bytes()[:50])
    with pytest.raises(CefiError, match=r"cannot read .*b/2\.png"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("shape", "dtype", "modality", "read_as"),
    [
        ((12, 12, 3), np.uint8, "image", (3, 12, 12)),
        ((3, 12, 12), np.float64, "image", (3, 12, 12)),
        ((12, 12), np.int64, "image", (1, 12, 12)),
        ((50, 3), np.float32, "series", (3, 50)),
        ((3, 50), np.float32, "series", (3, 50)),
        ((7,), np.int32, "vector", (7,)),
    ],
)
def test_an_npz_is_read_by_its_shape(shape, dtype, modality, read_as, tmp_path):
    x, y = np.ones((4, *shape), dtype), np.array([[-5], [100], [100], [-5]])
    np.savez(tmp_path / "set.npz", X_train=x, y_train=y, x_test=x[:1], y_test=y[:1])
    data = read(tmp_path / "set.npz")
    assert (data.modality, data.inputs.shape[1:]) == (modality, read_as)
    assert data.class_names == ["-5", "100"] and data.is_test.sum() == 1


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": [1]}, r"holds \['a'\], but needs"),
        ({"x": [[1], [2]], "y": [0]}, "each sample needs one label"),
        ({"x": [[1], [2]], "y": [0, 0.5]}, r"y\[1\] is 0.5"),
        ({"x": [[1], [np.inf]], "y": [0, 1]}, "sample 1 holds an infinite"),
        ({"x": [[1], [2]], "y": np.array(["a", None])}, "not of objects"),
    ],
)
def test_a_bad_npz_names_the_cause(arrays, cause, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(CefiError, match=cause):
        read(tmp_path / "set.npz")
