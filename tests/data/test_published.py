import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.needs import missing
from support.releases import COLOUR, GREY, LABELS, lay_out, mnist_files, tar, zipped
from support.runs import jobs_of, suite

from cefi import CefiError
from cefi.core.imports import resolve
from cefi.data.catalogue import DATASETS
from cefi.data.pacs import CLASSES, STYLES, read_pacs

CIFAR_BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]


def read(name, folder, files=None):
    lay_out(folder, files or {})
    return resolve(DATASETS[name].reader)(DATASETS[name].source.found(folder))


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.mark.parametrize("packed", [True, False])
def test_mnist(packed, tmp_path):
    data = read("mnist", tmp_path, inside("MNIST/raw", mnist_files(packed)))
    assert (data.inputs[:, 0] == GREY).all() and (data.labels == LABELS).all()
    assert data.is_test.tolist() == [False] * 20 + [True] * 10


def test_the_real_fashion_mnist():
    folder = Path("/usr/share/datasets")
    if not (folder / "fashion-mnist").exists():
        missing("needs Debian's dataset-fashion-mnist")
    data = read("fashion_mnist", folder)
    assert np.bincount(data.labels[~data.is_test]).tolist() == [6000] * 10
    assert data.class_names[data.labels[0]] == "Ankle boot"
    assert data.inputs[~data.is_test].mean() / 255 == pytest.approx(0.286, abs=0.001)


@pytest.mark.parametrize("packed", [True, False])
def test_a_truncated_file_is_named(packed, tmp_path):
    files = mnist_files(packed)
    name = next(iter(files))
    with pytest.raises(CefiError, match=f"{name} is damaged.*Put a whole copy"):
        read("mnist", tmp_path, inside("MNIST", {**files, name: files[name][:-20]}))


def cifar10_files(release):
    rows = {name: slice(5 * i, 5 * i + 5) for i, name in enumerate(CIFAR_BATCHES)}
    if release == "binary":
        records = np.column_stack([LABELS, COLOUR])
        files = {f"{name}.bin": records[part].tobytes() for name, part in rows.items()}
        return inside(
            "cifar-10-batches-bin", {**files, "batches.meta.txt": b"\n".join([b"c"] * 10)}
        )
    objects = {name: {"labels": LABELS[r].tolist(), "data": COLOUR[r]} for name, r in rows.items()}
    objects["batches.meta"] = {"label_names": ["c"] * 10}
    return inside("cifar-10-batches-py", {n: pickle.dumps(o, 2) for n, o in objects.items()})


@pytest.mark.parametrize("release", ["binary", "python"])
@pytest.mark.parametrize("packed", [True, False])
def test_cifar10(release, packed, tmp_path):
    files = cifar10_files(release)
    data = read(
        "cifar10", tmp_path, {f"cifar-10-{release}.tar.gz": tar(files)} if packed else files
    )
    assert (data.inputs.reshape(30, -1) == COLOUR).all() and (data.labels == LABELS).all()
    assert data.is_test.sum() == 5


def test_cifar100_by_its_coarse_and_by_its_fine_classes(tmp_path):
    records = np.column_stack([LABELS, LABELS * 5, COLOUR])
    files = {"train.bin": records[:20].tobytes(), "test.bin": records[20:].tobytes()}
    files["coarse_label_names.txt"] = b"\n".join([b"c"] * 20)
    data = read("cifar100", tmp_path, inside("cifar-100-binary", files))
    assert (data.labels == LABELS).all() and (data.fine_labels == LABELS * 5).all()
    names = {"cifar-100-binary/fine_label_names.txt": b"\n".join([b"f"] * 100)}
    fine = read("cifar100_fine", tmp_path, names)
    assert (fine.labels == LABELS * 5).all() and len(fine.class_names) == 100


def test_pacs_has_its_styles_as_sites_and_the_side_that_the_encoders_take(workdir):
    for site, style in enumerate(STYLES):
        for label, name in enumerate(CLASSES):
            (folder := Path("data/PACS", style, name)).mkdir(parents=True)
            Image.new("RGB", (9, 9), (site, label, 99)).save(folder / "1.png")
    files = DATASETS["pacs"].source.found(Path("data"))
    data = read_pacs(files, side=4)
    assert data.inputs.shape == (28, 3, 4, 4) and data.site_names[0] == "art painting"
    assert ([data.groups, data.labels] == data.inputs[:, :2, 0, 0].T).all()
    with pytest.raises(CefiError, match="no images in sketch/person"):
        read_pacs(files[:-1], side=4)

    jobs = jobs_of(suite(dataset="pacs", encoders=["cnn", "resnet50"]), "dataset")
    assert sorted(job.settings["arguments"]["side"] for job in jobs) == [64, 224]


def test_a_pickle_that_calls_a_function_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    files = cifar10_files("python") | {
        "cifar-10-batches-py/test_batch": pickle.dumps(MakesAFolder())
    }
    with pytest.raises(CefiError, match="mkdir, which no array needs"):
        read("cifar10", tmp_path, files)
    assert not (tmp_path / "made").exists()


def test_an_archive_writes_nothing_anywhere(tmp_path):
    archive = tar({**cifar10_files("binary"), "../escaped": b"x", str(tmp_path / "absolute"): b"x"})
    read("cifar10", tmp_path / "data", {"cifar-10-binary.tar.gz": archive})
    assert [path.name for path in tmp_path.rglob("*")] == ["data", "cifar-10-binary.tar.gz"]


def test_uci_har_from_the_zip_within_a_zip(tmp_path):
    files = {"activity_labels.txt": "1 WALKING\r\n2 SITTING\r\n"}
    for split in ("train", "test"):
        files |= {f"{split}/y_{split}.txt": "1\n2\n", f"{split}/subject_{split}.txt": "4\n9\n"}
        for value, axis in enumerate("xyz"):
            row = f"  {value}.0e+000" * 128 + "\r\n"
            files[f"{split}/Inertial Signals/total_acc_{axis}_{split}.txt"] = row * 2
    inner = zipped(inside("UCI HAR Dataset", files))
    archive = "human+activity+recognition+using+smartphones.zip"
    data = read("uci_har", tmp_path, {archive: zipped({"UCI HAR Dataset.zip": inner})})
    assert data.inputs.shape == (4, 3, 128) and data.inputs[3, :, 0].tolist() == [0, 1, 2]
    assert data.labels.tolist() == [0, 1, 0, 1] and data.groups.tolist() == [4, 9, 4, 9]


def test_imdb(tmp_path):
    files = {
        "train_data.txt": "1 ::: A ::: drama ::: Sad\u2028a\n2 ::: B ::: war ::: Loud".encode(),
        "test_data_solution.txt": b"1 ::: C ::: war ::: loud, sad\r\n",
    }
    data = read("imdb", tmp_path, inside("Genre Classification Dataset", files))
    assert data.class_names == ["drama", "war"] and data.labels.tolist() == [0, 1, 1]
    assert data.inputs[2].tolist() == [data.inputs[1, 0], data.inputs[0, 0]]
