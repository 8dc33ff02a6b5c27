"""Frozen encoding in half precision against float32: how much faster, and how near."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.measure import race
from cefi.core.imports import resolve
from cefi.core.registry import ENCODERS, LIBRARIES
from cefi.data.catalogue import DATASETS
from cefi.data.download import ensure
from cefi.models.encoding import encode, least_cosine
from cefi.models.weights import locate

NAMES = ("vit_supervised", "vit_clip", "dinov2_base", "dinov2_small", "resnet50")
IMAGES = 32
CPU = torch.device("cpu")


def half_against_float32(data_dir: Path) -> Iterator[str]:
    cifar = DATASETS["cifar10"]
    ensure(cifar.source, data_dir)
    images = torch.from_numpy(resolve(cifar.reader)(cifar.source.found(data_dir)).inputs[:IMAGES])
    for name in NAMES:
        yield _compared(name, images)


def _compared(name: str, images: Tensor) -> str:
    spec = ENCODERS[name]
    encoder = resolve(LIBRARIES[spec.library])(spec, locate(spec)).eval()
    ratio, exact, half = race(
        lambda: encode(encoder, images, CPU, torch.float32),
        lambda: encode(encoder, images, CPU, torch.bfloat16),
        rounds=1,
    )
    return f"{name}: {ratio:.1f}x as fast, at a least cosine of {least_cosine(half, exact):.5f}"
