"""A folder with a sub-folder of images for each class, under `train/` and `test/` or directly."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import Dataset
from cefi.data.own import limits
from cefi.data.own.labels import check_split, index_labels
from cefi.data.sources import files_under
from cefi.data.spec import DatasetSpec

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".heic", ".heif"}
TRAIN, TEST = {"train", "training"}, {"test", "testing"}
VALIDATION = {"val", "valid", "validation", "dev"}
MAX_DEFAULT_SIDE = 64


def read_image_folder(path: Path, spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    files = files_under(path)
    limits.at_most(len(files), limits.SAMPLES, "files")
    if strays := [str(f.relative_to(path)) for f in files if f.suffix.lower() not in SUFFIXES]:
        notes.append(f"{len(strays)} files are not images and are left out, such as {strays[0]!r}.")
    files = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not files:
        raise CefiError("it holds no images. Put each class's images in a sub-folder of its name.")

    places = [file.relative_to(path).parts for file in files]
    is_test = _test_marks(places, notes)
    depth = 0 if is_test is None else 1
    for place in places:
        if len(place) < depth + 2:
            raise CefiError(f"{Path(*place)} is in no class's folder. Move it into one, or away.")
    labels, names = index_labels((place[depth] for place in places), notes)
    if is_test is not None and not is_test.any():
        is_test = None
    elif is_test is not None:
        check_split(labels, is_test, names, notes)

    side = spec.image_size or _typical_side(files)
    limits.at_most(len(files) * 3 * side**2, limits.ARRAY_BYTES, "bytes", "Lower `image_size`.")
    images = np.empty((len(files), 3, side, side), np.uint8)
    for row, file in enumerate(files):
        images[row] = _pixels(file, side).transpose(2, 0, 1)
    if all((image == image[0]).all() for image in images):
        images = images[:, :1]
    notes.append(f"Images are scaled to {side} x {side} pixels.")
    return Dataset("image", images, labels, names, is_test, notes=notes)


def _test_marks(places: list[tuple[str, ...]], notes: list[str]) -> Array | None:
    """None where the top folders are classes. A validation folder is the test split, or trains."""
    tops = [place[0].strip().lower() for place in places]
    found = set(tops)
    # Among vehicles, `train` is a class: it holds images, where a split holds folders.
    if not any(top in TRAIN and len(place) > 2 for top, place in zip(tops, places, strict=True)):
        return None
    if others := sorted(found - TRAIN - TEST - VALIDATION):
        raise CefiError(f"{others[0]!r} lies beside the train folder, but is no split. Move it.")
    test = TEST if found & TEST else VALIDATION
    if found & VALIDATION:
        role = "the test split" if test is VALIDATION else "more training data"
        notes.append(f"The validation folder is used as {role}.")
    return np.array([top in test for top in tops])


def _typical_side(files: list[Path]) -> int:
    sides = [max(_open(file).size) for file in files[:: max(1, len(files) // 50)]]
    return int(np.clip(np.median(sides), 8, MAX_DEFAULT_SIDE))


def _open(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CefiError(f"cannot read {file}: {error}. Convert or remove it.") from error


def _pixels(file: Path, side: int) -> Array:
    image = _open(file)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image) / 257).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR))
