"""The paper's attacker (Sec. IV-I2): a network that turns what a device sends into its image."""

from math import ceil, prod

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cefi.core.draws import seeded
from cefi.core.settings import AttackSettings
from cefi.methods.common.whitening import principal
from cefi.models.training import Curve, fit
from cefi.privacy import regression
from cefi.privacy.likeness import ssim

COMPONENTS = 256
SSIM_WEIGHT = 0.1  # beside the squared error, which alone gives blurred images
FOLDS = 4


class Decoder(nn.Module):
    """In DCGAN's style: a linear layer, then three transposed convolutions that each double.

    It corrects a ridge regression's guess, so that it starts where the simplest attack ends.
    """

    def __init__(self, width: int, shape: torch.Size, channels: int) -> None:
        super().__init__()
        colours, self.height, self.width = shape
        start = (4 * channels, ceil(self.height / 8), ceil(self.width / 8))
        layers = [nn.Linear(width, prod(start)), nn.Unflatten(1, start)]
        for wide, narrow in (
            (4 * channels, 2 * channels),
            (2 * channels, channels),
            (channels, 2 * colours),
        ):
            layers += [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)]
        self.layers, self.trust = nn.Sequential(*layers), nn.Parameter(torch.full((1,), 0.1))

    def forward(self, codes: Tensor, guesses: Tensor) -> Tensor:
        gain, shift = (self.trust * self.layers(codes)[:, :, : self.height, : self.width]).chunk(
            2, 1
        )
        images: Tensor = guesses * (1 + gain) + shift
        return images


def train_decoder(
    codes: Tensor, images: Tensor, settings: AttackSettings, seed: int
) -> tuple[regression.Function, Curve]:
    """Trains on shuffled pairs, with pixels in [0, 1]. Held-out ones choose the epoch."""
    held = max(1, int(len(codes) * settings.validation_fraction))
    whiten, guess = _whitening(codes), regression.linear(codes, images.flatten(1))
    inputs, guesses = whiten(codes), _unseen_guesses(codes, images)
    with seeded(seed, "decoder"):
        decoder = Decoder(inputs.shape[1], images.shape[1:], settings.channels).to(codes.device)

    def decode(white: Tensor, first: Tensor) -> Tensor:
        decoder.eval()
        with torch.no_grad():
            batches = zip(white.split(256), first.split(256), strict=True)
            return torch.cat([decoder(*batch) for batch in batches]).clamp(0, 1)

    curve = fit(
        decoder,
        lambda rows: _loss(decoder(inputs[held + rows], guesses[held + rows]), images[held + rows]),
        len(codes) - held,
        settings,
        seed,
        "the attacker's decoder",
        lambda: _loss(decode(inputs[:held], guesses[:held]), images[:held]),
        settings.patience,
    )
    return lambda sent: decode(whiten(sent), guess(sent).view(-1, *images.shape[1:])), curve


def _whitening(codes: Tensor) -> regression.Function:
    """Wide features with rare units train badly as they are."""
    scale = regression.scaling(codes, 0.1)
    variances, directions = principal(scale(codes), COMPONENTS)
    matrix = directions * (variances + 0.1 * variances.mean()).clamp(min=1e-12).rsqrt()
    return lambda rows: scale(rows) @ matrix


def _unseen_guesses(codes: Tensor, images: Tensor) -> Tensor:
    """Each by a regression that has not seen its image, as it will be for a query."""
    guesses, folds = torch.empty_like(images), min(FOLDS, len(codes))
    fold_of = torch.arange(len(codes), device=codes.device) % folds
    for fold in range(folds):
        others = fold_of != fold
        guess = regression.linear(codes[others], images[others].flatten(1))
        guesses[~others] = guess(codes[~others]).view(-1, *images.shape[1:])
    return guesses


def _loss(guesses: Tensor, images: Tensor) -> Tensor:
    return mse_loss(guesses, images) - SSIM_WEIGHT * ssim(images, guesses)
