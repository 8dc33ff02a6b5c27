"""A folder with a sub-folder of images for each class, under `train/` and `test/` or directly."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own import limits
from cefi.data.own.labels import SPLITS, check_split, index_labels, tested_split, tidy
from cefi.data.own.pixels import read_images
from cefi.data.sources import walk
from cefi.data.spec import DatasetSpec

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".heic", ".heif"}


def read_image_folder(path: Path, spec: DatasetSpec, glance: bool) -> Dataset:
    notes: list[str] = []
    files = _images(path, notes)
    places = _places([file.relative_to(path) for file in files], notes)
    labels, names = index_labels(np.array([name for _, name in places.values()]), notes)
    tested = tested_split({split for split, _ in places.values()}, notes)
    is_test = np.array([split == tested for split, _ in places.values()])
    if tested:
        check_split(labels, is_test, names, notes)
    images = read_images([path / file for file in places], spec, glance, notes)
    return Dataset("image", images, labels, names, is_test if tested else None, notes=notes)


def _images(path: Path, notes: list[str]) -> list[Path]:
    files = list(islice(walk(path), limits.SAMPLES + 1))
    limits.at_most(len(files), limits.SAMPLES, "or more files")
    broken = {file for file in files if not file.is_file()}
    strays = {file for file in files if file.suffix.lower() not in SUFFIXES} - broken
    for some, what in ((strays, "files are not images"), (broken, "links are broken")):
        if some:
            example = str(min(some).relative_to(path))
            notes.append(f"{len(some)} {what} and are left out, such as {example!r}.")
    if not (images := sorted(set(files) - broken - strays)):
        raise CefiError("it holds no images. Put each class's images in a sub-folder of its name.")
    return images


def _places(files: list[Path], notes: list[str]) -> dict[Path, tuple[str, str]]:
    """Each image's split and class. A split with no training class, such as `pred`, is left out."""
    tops = {file.parts[0] for file in files}
    splits = {
        top: split
        for top in tops
        for split, words in reversed(SPLITS.items())
        if re.search(rf"(^|[^a-z])({words})(s?et|data)?($|[^a-z])", top.lower())
    }
    # Among vehicles, `train` is a class: it holds images, where a split holds folders.
    nested = {f.parts[0] for f in files if splits.get(f.parts[0]) == "train" and f.parts[2:]}
    is_named = any(re.fullmatch(SPLITS["train"], top.strip().lower()) for top in nested)
    is_split = is_named or (nested and len({*splits.values()}) > 1)
    places = {}
    for file in files:
        depth = 2 if file.parts[1:2] == file.parts[:1] else 1  # unpacked as train/train/
        parts = file.parts[depth:] if is_split else file.parts
        split = splits.get(file.parts[0], "") if is_split else "train"
        if split == "train" and len(parts) < 2:
            raise CefiError(f"{file} is in no class's folder. Move it into one, or away.")
        places[file] = (split, parts[0] if parts[1:] else "")
    known = {tidy(name).casefold() for split, name in places.values() if split == "train"}
    found = ((file.parts[0], *place) for file, place in places.items())
    labelled = {top for top, split, name in found if split and tidy(name).casefold() in known}
    places = {file: place for file, place in places.items() if file.parts[0] in labelled}
    if others := sorted(tops - labelled):
        if splits.keys() & others and {split for split, _ in places.values()} == {"train"}:
            raise CefiError(
                f"no test class is a training class in {others}. Sort those images into their "
                "classes' folders, or give the training folder alone."
            )
        notes.append(f"{others} are no splits with the training classes, and are left out.")
    if loose := [file for file, (_, name) in places.items() if not name]:
        raise CefiError(f"{loose[0]} is in no class's folder. Move it into one, or away.")
    return places
