"""How like their originals reconstructions are."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from cefi.core.errors import CefiError
from cefi.core.storage import Array

WINDOW, DARK, FLAT = 7, 0.01**2, 0.03**2


def ssim(images: Tensor, guesses: Tensor) -> Tensor:
    """The mean over pairs `[N, C, H, W]` with pixels in [0, 1], as scikit-image has it.

    Unlike that, it has a gradient, so that an attacker can train on it.
    """
    side = min(WINDOW, (min(images.shape[2:]) - 1) // 2 * 2 + 1)
    maps = torch.cat([guesses, images, guesses.square() + images.square(), guesses * images])
    means = avg_pool2d(avg_pool2d(maps, (side, 1), 1), (1, side), 1)
    first, second, squares, products = means.chunk(4)
    both, apart = first * second, first.square() + second.square()
    unbiased = side**2 / max(side**2 - 1, 1)
    structure = (2 * unbiased * (products - both) + FLAT) / (unbiased * (squares - apart) + FLAT)
    return ((2 * both + DARK) / (apart + DARK) * structure).mean()


def likeness(images: Array, guesses: Array) -> dict[str, float]:
    """The mean RMSE and SSIM."""
    batches = zip(
        *(torch.tensor(part).float().split(64) for part in (images, guesses)), strict=True
    )
    return {
        "rmse": float(np.sqrt(np.square(images - guesses).mean(axis=(1, 2, 3))).mean()),
        "ssim": sum(ssim(*pair).item() * len(pair[0]) for pair in batches) / len(images),
    }


def variance_recovered(samples: Array, guesses: Array, shared: Array) -> tuple[float, Array]:
    """1 less the squared error over that of guessing the shared set's mean.

    Gives it for all the columns or channels together, each in units of its own deviation, and for
    each alone. Missing values are left out, and a column that never varies gets NaN.
    """
    others, mean = (0, *range(2, samples.ndim)), shared.mean(axis=0, dtype=float)
    error, spread, known_spread = (
        np.nansum(np.square(ours.astype(float) - theirs), axis=others)
        for ours, theirs in ((samples, guesses), (samples, mean), (shared, mean))
    )
    # Not by the queries' spread alone, or a column that is nearly constant there would decide.
    units, rounding = spread + known_spread, 1e-12 * np.square(mean[None]).sum(axis=others)
    varies = spread > len(samples) * rounding
    if not varies.any():
        raise CefiError("the queries do not differ from the shared set's mean")
    whole = 1 - (error[varies] / units[varies]).sum() / (spread[varies] / units[varies]).sum()
    return float(whole), np.where(varies, 1 - error / np.where(varies, spread, 1), np.nan)
