"""Frozen encoding against each library's own preprocessing and forward pass."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from PIL import Image
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import Tensor

from benchmarks.measure import fashion_mnist, race
from cefi.core.imports import resolve
from cefi.core.registry import ENCODERS, LIBRARIES, SETUPS
from cefi.models.encoding import BATCH
from cefi.models.weights import locate

Plain = Callable[[list[Image.Image]], Tensor]


def _timm(folder: Path) -> Plain:
    model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    model.reset_classifier(0)
    transform = create_transform(**resolve_model_data_config(model))
    return lambda pictures: model(torch.stack([transform(picture) for picture in pictures]))


def _transformers(folder: Path) -> Plain:
    model = transformers.AutoModel.from_pretrained(folder).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    return lambda pictures: model(**processor(pictures, return_tensors="pt"))[0][:, 0]


@torch.inference_mode()
def _compare(name: str, images: Tensor) -> str:
    """The library takes all the images as one batch."""
    spec = ENCODERS[name]
    folder = locate(spec)
    encoder = resolve(LIBRARIES[spec.library])(spec, folder).eval()
    plain = {"timm": _timm, "transformers": _transformers}[spec.library](folder)
    ratio, theirs, ours = race(
        lambda: plain([Image.fromarray(image[0].numpy()).convert("RGB") for image in images]),
        lambda: torch.cat([encoder(batch) for batch in images.split(BATCH["cpu"])]),
    )
    difference = (ours - theirs).abs().max()
    return f"{name}: {ratio:.2f}x {spec.library}; features differ by at most {difference:.1e}"


def against_libraries(data_dir: Path) -> Iterator[str]:
    for name in SETUPS["stand_in"]:
        yield _compare(name, fashion_mnist(data_dir)[0][:32])
