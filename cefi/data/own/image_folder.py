"""A folder with a sub-folder of images for each class, directly or under splits and sites."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.data.dataset import UNKNOWN, Dataset
from cefi.data.own import limits
from cefi.data.own.labels import SPLITS, check_split, index_labels, split_named, tested_split, tidy
from cefi.data.own.pixels import read_images
from cefi.data.own.site_folders import take_sites
from cefi.data.own.sites import without_tiny_sites
from cefi.data.sources import walk
from cefi.data.spec import DatasetSpec

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".heic", ".heif"}


def read_image_folder(path: Path, spec: DatasetSpec, glance: bool) -> Dataset:
    notes: list[str] = []
    files = _images(path, notes)
    owners, paths = take_sites([file.relative_to(path) for file in files], spec.folders, notes)
    places = _places(paths, notes)
    used = [row for row, file in enumerate(paths) if file in places]
    splits, classes = np.array([places[paths[row]] for row in used]).T
    tested = tested_split(set(splits), notes)
    is_test, is_labelled = splits == (tested or ""), np.ones(len(used), bool)
    sites, site_names = None, list[str]()
    if owners:
        sites, found = pd.factorize(np.array(owners)[used], sort=True)
        sites, site_names = without_tiny_sites(sites, found.tolist(), is_labelled, None, notes)
        is_labelled = sites != UNKNOWN
        if len(only_tested := np.setdiff1d(sites[is_labelled], sites[~is_test])):
            untrained = [site_names[site] for site in only_tested]
            notes.append(f"The sites {untrained} have test images only, and so no member.")
    labels = np.full(len(used), UNKNOWN)
    labels[is_labelled], names = index_labels(classes[is_labelled], notes)
    if tested:
        check_split(labels[is_labelled], is_test[is_labelled], names, notes)
    return Dataset(
        "image",
        read_images([files[row] for row in used], spec, glance, notes),
        labels,
        names,
        is_test & is_labelled if tested else None,
        groups=sites,
        notes=notes,
        site_names=site_names,
        is_unlabelled=~is_labelled,
    )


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
    inside: dict[str, set[str]] = {}
    for file in files:
        inside.setdefault(file.parts[0], set()).update(file.parts[1:-1][:1])
    splits = _splits(inside)
    places = {}
    for file in files:
        top = file.parts[0]
        depth = 0 if not splits else 2 if inside[top] == {top} else 1  # unpacked as train/train/
        split = splits.get(top, "") if splits else "train"
        places[file] = (split, "".join(file.parts[depth:-1][:1]))
    trained = {name for split, name in places.values() if split == "train"}
    known = {tidy(name).casefold(): name for name in sorted(trained)}
    labelled = set()
    for file, (split, name) in places.items():
        if split and (same := known.get(tidy(name).casefold())) is not None:
            labelled.add(file.parts[0])
            places[file] = (split, name if name in trained else same)
    places = {file: place for file, place in places.items() if file.parts[0] in labelled}
    if loose := [file for file, (_, name) in places.items() if not name]:
        raise CefiError(f"{loose[0]} is in no class's folder. Move it into one, or away.")
    if others := sorted(inside.keys() - labelled):
        if splits.keys() & others and {split for split, _ in places.values()} == {"train"}:
            raise CefiError(
                f"no test class is a training class in {others}. Sort those images into their "
                "classes' folders, or give the training folder alone."
            )
        notes.append(f"{others} are no splits with the training classes, and are left out.")
    return places


def _splits(inside: dict[str, set[str]]) -> dict[str, str]:
    """The split of each top folder; none where those are classes, as `train` is among vehicles."""
    splits = {top: split for top in inside if (split := split_named(top))}
    for top in (top for top in splits if splits[top] == "train" and inside[top]):
        holds_classes = len(inside[top]) > 1 or inside[top] == {top}
        is_paired = holds_classes and len(set(splits.values())) > 1
        if is_paired or re.fullmatch(SPLITS["train"], top.strip().lower()):
            return splits
    return {}
