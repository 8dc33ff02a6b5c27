"""Frozen encoding against timm's own preprocessing and forward pass."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform

from benchmarks.measure import fashion_mnist, timed
from cefi.models.encoders import from_timm
from cefi.models.weights import locate
from cefi.plan.registry import ENCODERS


def against_timm(data_dir: Path) -> Iterator[str]:
    images, spec = fashion_mnist(data_dir)[0][:32], ENCODERS["resnet50"]
    folder = locate(spec)
    encoder = from_timm(spec, folder).eval()
    model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    model.reset_classifier(0)
    transform = create_transform(**resolve_model_data_config(model))

    def plain() -> Any:
        pictures = (Image.fromarray(image[0].numpy()).convert("RGB") for image in images)
        return model(torch.stack([transform(picture) for picture in pictures]))

    with torch.inference_mode():
        (slow, theirs), (fast, ours) = timed(plain, 2), timed(lambda: encoder(images), 2)
    yield f"{slow / fast:.2f}x timm on ResNet-50 ({32 / fast:.1f} images a second)"
    yield f"the features differ by at most {(ours - theirs).abs().max():.1e}"
