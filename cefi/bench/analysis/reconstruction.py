"""The reconstruction attack (Sec. IV-I2): learn to turn what a device sends back into its image."""

from math import ceil

import numpy as np
import torch
from skimage.metrics import structural_similarity
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cefi.core.draws import seeded
from cefi.core.settings import AttackSettings
from cefi.core.storage import Array
from cefi.models.layers import Standardise
from cefi.models.training import Curve, fit, infer


class Decoder(nn.Module):
    """In DCGAN's style: a linear layer, then three transposed convolutions that each double."""

    def __init__(self, codes: Tensor, shape: torch.Size, channels: int) -> None:
        super().__init__()
        colours, self.height, self.width = shape
        start = (4 * channels, ceil(self.height / 8), ceil(self.width / 8))
        layers = [Standardise(codes), nn.Linear(codes.shape[1], int(np.prod(start)))]
        layers.append(nn.Unflatten(1, start))
        for wide, narrow in (
            (4 * channels, 2 * channels),
            (2 * channels, channels),
            (channels, colours),
        ):
            layers += [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)]
        self.layers = nn.Sequential(*layers, nn.Sigmoid())

    def forward(self, codes: Tensor) -> Tensor:
        images: Tensor = self.layers(codes)
        return images[:, :, : self.height, : self.width]


def train_decoder(
    codes: Tensor, images: Tensor, settings: AttackSettings, seed: int
) -> tuple[nn.Module, Curve]:
    """Trains on the shuffled shared set, with pixels in [0, 1], until validation stops gaining."""
    held = max(1, int(len(codes) * settings.validation_fraction))
    with seeded(seed, "decoder"):
        decoder = Decoder(codes, images.shape[1:], settings.channels).to(codes.device)
    curve = fit(
        decoder,
        lambda rows: mse_loss(decoder(codes[held + rows]), images[held + rows]),
        len(codes) - held,
        settings,
        seed,
        "the attacker's decoder",
        lambda: mse_loss(infer(decoder, codes[:held]), images[:held]),
        settings.patience,
    )
    return decoder, curve


def likeness(images: Array, guesses: Array) -> dict[str, float]:
    """The mean RMSE and SSIM of image pairs `[N, C, H, W]` with pixels in [0, 1]."""
    window = min(7, (min(images.shape[2:]) - 1) // 2 * 2 + 1)
    similarities = [
        structural_similarity(image, guess, data_range=1, channel_axis=0, win_size=window)
        for image, guess in zip(images, guesses, strict=True)
    ]
    errors = np.sqrt(np.square(images - guesses).mean(axis=(1, 2, 3)))
    return {"rmse": float(errors.mean()), "ssim": float(np.mean(similarities))}
