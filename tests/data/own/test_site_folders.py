"""Image folders whose levels name sites as well as classes."""

import json
from itertools import product

import pytest
from PIL import Image

from cefi import CefiError
from cefi.cli import main
from cefi.data.own import read_own
from cefi.data.spec import DatasetSpec

SITES, CLASSES = ["photo", "sketch"], ["dog", "horse", "train"]


def fill(root, pattern, sites=SITES, splits=("train", "test"), count=2):
    """Each image's shade says its site, class and split."""
    for site, kind, split, number in product(sites, CLASSES, splits, range(count)):
        folder = root / pattern.format(site=site, kind=kind, split=split)
        folder.mkdir(parents=True, exist_ok=True)
        shade = 100 * (site == "sketch") + 10 * CLASSES.index(kind) + (split == "test")
        Image.new("L", (8, 8), shade).save(folder / f"{split}{number}.png")


def read(path, **options):
    return read_own(path, DatasetSpec(path=str(path), **options))


@pytest.mark.parametrize(
    "pattern",
    [
        "{site}/{kind}",
        "{site}/images/{kind}",
        "{site}/{kind}s/2024",
        "{split}/{site}/{kind}",
        "{site}/{split}/{kind}",
    ],
)
def test_sites_that_hold_classes_are_read_so(pattern, tmp_path):
    fill(tmp_path, pattern)
    data = read(tmp_path)
    shades = data.inputs[:, 0, 0, 0]
    assert data.site_names == SITES and [n.rstrip("s") for n in data.class_names] == CLASSES
    assert len(shades) == 24 and (shades // 10 == 10 * data.sites + data.labels).all()
    assert (data.is_test == shades % 10).all() if "split" in pattern else data.is_test is None
    assert "read as sites, such as 'photo'" in data.notes[0]


def test_the_flag_says_which_level_is_which(tmp_path):
    fill(tmp_path, "{kind}s/{site}")
    data = read(tmp_path, folders="class/site")
    assert (data.inputs[:, 0, 0, 0] // 10 == 10 * data.sites + data.labels).all()
    plain = read(tmp_path, folders="class")
    assert plain.sites is None and (plain.labels == data.labels).all()


@pytest.mark.parametrize("pattern", ["{kind}s/{kind}-{site}", "{kind}s/images", "{kind}s/{split}"])
def test_other_folders_within_the_classes_are_no_sites(pattern, tmp_path):
    fill(tmp_path, pattern)
    data = read(tmp_path)
    assert data.sites is None and data.class_names == ["dogs", "horses", "trains"]


def test_years_within_the_classes_are_no_classes(tmp_path):
    fill(tmp_path, "{kind}s/{site}", ["2023", "2024-05"])
    assert read(tmp_path).class_names == ["dogs", "horses", "trains"]


def test_an_image_outside_the_classes_is_named(tmp_path):
    fill(tmp_path, "{site}/{kind}")
    Image.new("L", (8, 8)).save(tmp_path / "photo" / "loose.png")
    with pytest.raises(CefiError, match=r"photo/loose\.png lacks one of the two"):
        read(tmp_path)


def test_a_tiny_site_and_one_that_is_only_tested_get_no_device(tmp_path, capsys):
    fill(tmp_path, "{split}/{site}/{kind}", count=4)
    fill(tmp_path, "{split}/{site}/{kind}", ["art"], ["test"])
    fill(tmp_path, "{split}/{site}/{kind}", ["cartoon"], ["train"], 1)
    assert main(["inspect", "--data", str(tmp_path), "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert said["sites"] == {"art": 6, "photo": 24, "sketch": 24} and not said["obstacle"]
    assert (said["unlabelled_samples"], len(said["devices"]["natural"])) == (3, 2)
