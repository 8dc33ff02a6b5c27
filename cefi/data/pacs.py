"""PACS (Li et al. 2017): pictures of seven classes in four styles, each of which is a site."""

from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

import numpy as np

from cefi.core.errors import CefiError
from cefi.data.dataset import Dataset
from cefi.data.own.pixels import read_images
from cefi.data.spec import DatasetSpec

STYLES = ("art_painting", "cartoon", "photo", "sketch")
CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")


def read_pacs(files: Sequence[Path], side: int) -> Dataset:
    """Reads the files `STYLE/CLASS/NAME`, at any depth, as squares of `side` pixels."""
    found = {
        file.parts[-3:]: file
        for file in files
        if file.parent.parent.name in STYLES
        and file.parent.name in CLASSES
        and file.suffix in (".jpg", ".png")
    }
    places = sorted(found)
    present = {place[:2] for place in places}
    if missing := [f"{s}/{c}" for s in STYLES for c in CLASSES if (s, c) not in present]:
        folder = commonpath([file.parent for file in files])
        raise CefiError(f"PACS has no images in {missing[0]}: unpack the whole set in {folder}.")
    spec = DatasetSpec(loader=__name__, image_size=side)
    return Dataset(
        "image",
        read_images([found[place] for place in places], spec, glance=False, notes=[]),
        np.array([CLASSES.index(name) for _, name, _ in places]),
        CLASSES,
        groups=np.array([STYLES.index(style) for style, _, _ in places]),
        notes=[f"Images are scaled to {side} x {side} pixels."],
        site_names=[style.replace("_", " ") for style in STYLES],
    )
