"""Image files of any depth as square pictures of 8 bits."""

from math import isqrt
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.own import limits
from cefi.data.spec import USUAL_SIDE, DatasetSpec

USUAL_BYTES, GLANCED = 2 * 2**30, 50


def read_images(files: list[Path], spec: DatasetSpec, glance: bool, notes: list[str]) -> Array:
    some = files[:: max(1, len(files) // GLANCED)]
    sides = [max(np.asarray(_open(file)).shape[:2]) for file in some]
    own = int(np.clip(np.median(sides), 8, spec.max_image_size))
    side = spec.image_size or min(own, max(USUAL_SIDE, isqrt(USUAL_BYTES // 3 // len(files))))
    limits.at_most(len(files) * 3 * side**2, limits.ARRAY_BYTES, "bytes", "Lower --image-size.")
    why = f", not {own}, to fit in 2 GiB" if side < own and not spec.image_size else ""
    notes.append(f"Images are scaled to {side} x {side} pixels{why}; see --image-size.")

    read = some if glance else files
    images, ends = np.empty((len(read), 3, side, side), np.uint8), {}
    for row, image in enumerate(map(_open, read)):
        if isinstance(image, Image.Image):
            images[row] = _square(image, side)
        else:
            finite = image[np.isfinite(image)] if np.isfinite(image).any() else np.zeros(1)
            ends[row] = float(finite.min()), float(finite.max())
    if ends:
        low, high = np.min([*ends.values()]), np.max([*ends.values()])
        if low >= 0 and high < 2**16 and high - low >= 2**15:
            low, high = 0, 2**16 - 1
        notes.append(f"Images of over 8 bits share one scale: {low:g} is black, {high:g} white.")
    for row in ends:
        deep = (np.asarray(_open(read[row]), float) - low) / ((high - low) / 255 or 1)
        levels = np.nan_to_num(deep).clip(0, 255).round().astype(np.uint8)
        images[row] = _square(Image.fromarray(levels), side)
    if all((image == image[0]).all() for image in images):
        images = images[:, :1]
    return np.broadcast_to(images[:1], (len(files), *images.shape[1:])) if glance else images


def _open(file: Path) -> Image.Image | Array:
    try:
        if (deep := _deep(file.read_bytes())) is not None:
            return deep
        with Image.open(file) as image:
            upright = ImageOps.exif_transpose(image)
        return np.asarray(upright) if upright.mode[0] in "IF" else upright
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CefiError(f"cannot read {file}: {error}. Convert or remove it.") from error


def _deep(content: bytes) -> Array | None:
    """Decodes a TIFF or PNG of over 8 bits, which Pillow would spoil; None for any other image."""
    is_png = imagecodecs.png_check(content) and content[24:25] == b"\x10"
    if not is_png and not imagecodecs.tiff_check(content):
        return None
    try:
        deep = np.atleast_3d(
            (imagecodecs.png_decode if is_png else imagecodecs.tiff_decode)(content)
        )
    except RuntimeError:  # Pillow may know the compression, or else names the fault
        return None
    deep = np.moveaxis(deep, 0, -1) if deep.shape[2] > 4 >= len(deep) else deep
    is_see_through = is_png and deep.shape[2] in (2, 4) and np.ptp(deep[..., -1])
    if deep.dtype in (np.uint8, bool) or is_see_through:
        return None
    return deep[..., :3] if deep.shape[2] > 2 else deep[..., 0]


def _square(image: Image.Image, side: int) -> Array:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    square = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(square).transpose(2, 0, 1)
