"""Made-up data and cheap models that fill as much memory as those of `paper.yaml`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from cefi.core.encoder_spec import EncoderSpec
from cefi.core.settings import ModelSettings
from cefi.core.storage import Array
from cefi.data.catalogue import DATASETS
from cefi.data.dataset import MAX_WORDS, Dataset, Modality, hash_words, split_marks


def _labelled(like: str, modality: Modality, inputs: Array) -> Dataset:
    published = DATASETS[like]
    labels, names = np.arange(len(inputs)) % published.classes, range(published.classes)
    return Dataset(modality, inputs, labels, list(map(str, names)), split_marks(*published.size))


def cifar100() -> Dataset:
    shape = (sum(DATASETS["cifar100"].size), 3, 32, 32)
    return _labelled("cifar100", "image", np.random.default_rng(0).integers(0, 256, shape, "uint8"))


def imdb() -> Dataset:
    """Texts of 100 words, about IMDB's mean, and one that sets the greatest width."""
    rng, words = np.random.default_rng(0), np.array([f"w{number}" for number in range(30_000)])
    lengths = [MAX_WORDS] + [100] * (sum(DATASETS["imdb"].size) - 1)
    return _labelled("imdb", "text", hash_words([" ".join(rng.choice(words, n)) for n in lengths]))


class Head(nn.Module):
    """A narrow layer, beside enough idle weights to be trained, copied and stored."""

    def __init__(self, width: int, weights: int, own: Tensor, settings: ModelSettings) -> None:
        super().__init__()
        self.layer, self.idle = nn.Linear(64, width), nn.Parameter(torch.zeros(weights))

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.layer(inputs.flatten(1)[:, :64].float() % 256 / 128 - 1).relu()
        return features + self.idle[0]


cnn, lstm = partial(Head, 1024, 70_000), partial(Head, 128, 2_700_000)
resnet8, resnet18 = partial(Head, 64, 80_000), partial(Head, 512, 11_200_000)


def resnet50(spec: EncoderSpec, folder: Path | None) -> Callable[[Tensor], Tensor]:
    return lambda images: images.flatten(1)[:, :2048] / 128 - 1
