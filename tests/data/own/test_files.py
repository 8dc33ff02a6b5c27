"""Image folders and .npz files."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from cefi import CefiError
from cefi.core.registry import ENCODERS
from cefi.data.own import pixels, read_own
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


def fill(root, *folders):
    for folder in folders:
        save(root / folder / "1.png")


@pytest.mark.parametrize(
    ("folders", "left_out"),
    [
        (["seg_train/a", "seg_train/b", "seg_test/a"], ""),
        (["Train Set/Train Set/a", "Train Set/Train Set/b", "test_set/test_set/a", "pred"], "pred"),
        (["train/a", "train/b", "valid/a", "test/unknown"], "test"),
        (["train/a", "train/b", "valid/a", "test"], "test"),
        (["training/a", "training/b", "evaluation/A"], ""),
        (["train/a", "train/a/@eaDir/1.png", "train/b", "test/a"], ""),
    ],
)
def test_the_splits_are_found_under_other_names(folders, left_out, tmp_path):
    fill(tmp_path, *folders)
    data = read(tmp_path)
    assert data.class_names == ["a", "b"] and sorted(data.labels[~data.is_test]) == [0, 1]
    assert data.labels[data.is_test].tolist() == [0]
    assert (f"['{left_out}']" in data.notes[0]) == bool(left_out)


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (["train/train", "train/bus", "test/train"], ["bus", "train"]),
        (["train_station/2020", "test_tube/2020"], ["test_tube", "train_station"]),
    ],
)
def test_a_class_may_be_named_like_a_split(folders, classes, tmp_path):
    fill(tmp_path, *folders)
    assert read(tmp_path).class_names == classes


def test_a_test_split_with_no_training_class_is_refused(tmp_path):
    fill(tmp_path, "train/a/images", "train/b/images", "val/images")
    with pytest.raises(CefiError, match="no test class is a training class"):
        read(tmp_path)


def test_a_broken_link_is_noted(tmp_path):
    fill(tmp_path, "a", "b")
    (tmp_path / "b" / "2.png").symlink_to("gone.png")
    data = read(tmp_path)
    assert data.class_names == ["a", "b"] and "b/2.png" in data.notes[0]


@pytest.mark.parametrize(
    ("suffix", "dtype", "low", "high", "channels"),
    [
        (".png", np.uint16, 0, 4080, ()),
        (".png", np.uint16, 0, 4080, (3,)),
        (".png", np.uint16, 30_000, 30_255, ()),
        (".tif", np.uint16, 0, 4080, (3,)),
        (".tif", np.int8, -128, 127, ()),
        (".tif", np.int16, -1020, 1020, ()),
        (".tif", np.uint32, 0, 255 * 2**24, ()),
        (".tif", np.int32, -(2**20), 254 * 2**20, ()),
        (".tif", np.float32, 0, 1e-3, ()),
        (".tif", np.float64, -5, 5, ()),
    ],
)
def test_deep_images_share_one_scale(suffix, dtype, low, high, channels, tmp_path):
    levels = np.arange(256).reshape(16, 16)
    for name, picture in (("a", levels), ("b", levels // 2)):
        (tmp_path / name).mkdir()
        deep = np.multiply.outer(low + picture * (high - low) / 255, np.ones(channels))
        imagecodecs.imwrite(tmp_path / name / f"1{suffix}", deep.astype(dtype))
    assert np.array_equal(read(tmp_path).inputs[:, 0], [levels, levels // 2])


def test_deep_transparency_is_laid_over_white(tmp_path):
    fill(tmp_path, "a", "b")
    clear = np.zeros((16, 16, 4), np.uint16)
    clear[:8, :, 3] = 2**16 - 1
    imagecodecs.imwrite(tmp_path / "b" / "1.png", clear)
    assert (read(tmp_path).inputs == np.asarray(UPRIGHT)).all()


def test_images_are_as_large_as_an_encoder_takes_and_memory_allows(tmp_path, monkeypatch):
    for name in "ab":
        save(tmp_path / name / "1.png", UPRIGHT.resize((300, 200)))
    spec = DatasetSpec(path=str(tmp_path))
    frozen = spec.for_encoders([ENCODERS["resnet50"]])
    assert [read_own(tmp_path, s).inputs.shape[2] for s in (spec, frozen)] == [64, 224]
    monkeypatch.setattr(pixels, "USUAL_BYTES", 2 * 3 * 100**2)
    data = read_own(tmp_path, frozen)
    assert data.inputs.shape[2] == 100 and "not 224" in data.notes[0]


def test_an_npz_with_other_names_and_three_splits(tmp_path):
    sizes, arrays = {"train": 6, "val": 2, "test": 4}, {}
    for split, size in sizes.items():
        arrays[f"{split}_images"] = np.full((size, 8, 8), size, np.uint8)
        arrays[f"{split}_labels"] = np.arange(size)[:, None] % 2
    np.savez(tmp_path / "set.npz", **arrays)
    data = read(tmp_path / "set.npz")
    assert len(data.labels) == 12 and (data.inputs[data.is_test] == 4).all()
    assert data.is_test.sum() == 4


def test_a_wide_npz_is_refused_before_it_is_loaded(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "set.npz", x=np.zeros((2, 200_000), np.uint8), y=[0, 1])
    monkeypatch.setattr(np.lib.npyio.NpzFile, "__getitem__", None)
    with pytest.raises(CefiError, match="200,000 columns are over the limit"):
        read(tmp_path / "set.npz")
