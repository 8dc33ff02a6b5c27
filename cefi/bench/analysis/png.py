"""Images as PNG files."""

import io

from PIL import Image

from cefi.core.storage import Array


def png(image: Array) -> bytes:
    """A `uint8` image `[C, H, W]`, at Pillow's default compression."""
    file = io.BytesIO()
    Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0)).save(file, "PNG")
    return file.getvalue()
