"""Images as PNG files."""

import io
from base64 import b64encode

import numpy as np
from PIL import Image

from cefi.core.storage import Array


def png(image: Array) -> bytes:
    """A `uint8` image `[C, H, W]`, at Pillow's default compression."""
    file = io.BytesIO()
    Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0)).save(file, "PNG")
    return file.getvalue()


def strip(images: Array) -> str:
    """Images `[N, C, H, W]` in [0, 1], side by side, in base64. Grey, unless they have colours."""
    row = np.concatenate(list(np.nan_to_num(images)), axis=2)
    shown = row if len(row) == 3 else row.mean(axis=0, keepdims=True)
    return b64encode(png(np.rint(shown * 255).astype(np.uint8))).decode()
