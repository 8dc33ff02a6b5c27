"""The Gaussian mechanism for class sums and counts. docs/methods.md has the guarantee's proof."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from cefi.core.storage import Array
from cefi.methods.common.discriminant import class_sums

COUNT_WEIGHT = 0.5  # of a record's count, against the longest that its features may be
CLIPPED = 0.75  # the share of the shared samples that the bound would shorten
SIGNAL = 20  # times the mean variance, at which half a direction's is taken to lie between classes
COMMON = 1e-7  # the chance of a row, from which its copies are taken for other people


def noise_multiplier(epsilon: float, delta: float) -> float:
    """The least deviation, over the sensitivity, by the Gaussian mechanism's exact curve."""
    from scipy.optimize import brentq  # half a second, which most jobs need not spend
    from scipy.special import log_ndtr, ndtr

    def excess(log_sigma: float) -> float:
        half, loss = math.exp(-log_sigma) / 2, epsilon * math.exp(log_sigma)
        return float(ndtr(half - loss) - math.exp(epsilon + log_ndtr(-half - loss)) - delta)

    return math.exp(brentq(excess, -12, 25) + 1e-9)  # rounded up, past the solver's tolerance


@dataclass(frozen=True)
class Mechanism:
    """Attributes:
    deviation: of the noise on each sum of features that are no longer than 1.
    threshold: the noisy count above which a class is told at all.
    """

    deviation: float
    threshold: float

    @classmethod
    def of(cls, epsilon: float, delta: float) -> Self:
        """Half of delta pays for the noise, and half for a class that has just one record."""
        from scipy.special import ndtri_exp

        deviation = noise_multiplier(epsilon, delta / 2) * math.hypot(1, COUNT_WEIGHT)
        return cls(deviation, -deviation / COUNT_WEIGHT * ndtri_exp(math.log(delta / 2) - epsilon))

    def release(
        self, features: Tensor, labels: Tensor, classes: int, secret: bytes
    ) -> tuple[Tensor, Tensor]:
        """Noisy counts `[C]`, and sums `[C, D]` of features cut to length 1; 0 where withheld."""
        features = features.double()
        clipped = features / features.norm(dim=1, keepdim=True).clamp(min=1)
        counts, sums = class_sums(clipped, labels, classes)
        exact = torch.cat([COUNT_WEIGHT * counts[:, None], sums], 1)
        # The same question gets the same noise, so asking again tells nothing.
        key = secret + repr(self).encode() + exact.cpu().numpy().tobytes()
        noisy = exact + self.deviation * normal_from(key, exact.shape).to(exact)
        noisy *= ((counts > 0) & (noisy[:, 0] / COUNT_WEIGHT > self.threshold))[:, None]
        return noisy[:, 0] / COUNT_WEIGHT, noisy[:, 1:]


def normal_from(key: bytes, shape: torch.Size) -> Tensor:
    """From a cryptographic stream, since torch's generator can be worked out from its draws."""
    words = np.frombuffer(hashlib.shake_256(key).digest(8 * shape.numel()), "<u8")
    uniform = torch.from_numpy(((words >> np.uint64(12)) + 0.5) / 2**52)
    normal: Tensor = torch.special.ndtri(uniform)
    return normal.reshape(shape)


def private_sums(
    mechanism: Mechanism, own: Tensor, labels: Tensor, classes: int, shared: Tensor, secret: bytes
) -> tuple[Tensor, Tensor]:
    """Estimates of `class_sums`, for whitened views. Only `release` reads `own` and `labels`.

    Whitening has stretched the small directions, which say little of a class. They are shrunk
    again, so that they use up less of the bound, and are trusted less where the noise drowns them.
    """
    variances = shared.double().var(0).clamp(min=1e-12)
    sizes = variances / (1 - variances).clamp(min=1e-3)  # before the ridge damped them
    sizes = sizes / sizes.mean()
    lengths = (shared * sizes.sqrt()).norm(dim=1).clamp(min=1e-12)
    bound = lengths.quantile(1 - CLIPPED)
    scale = sizes.sqrt() / bound
    counts, sums = mechanism.release(own * scale, labels, classes, secret)

    signal = variances * sizes / (sizes + SIGNAL)
    noise = (mechanism.deviation / scale / counts.clamp(min=1)[:, None]).square()
    shortening = (bound / lengths).clamp(max=1).mean()
    return counts, sums / scale / shortening * signal / (signal + noise)


def counted_under_epsilon(
    features: Array, labels: Array, digests: Sequence[bytes], shared: Array
) -> list[int]:
    """Gives the records' places, less the exact copies of any row that is not a common one.

    Only the shared set says what is common. So a new record adds one row or none, and changes no
    other, as the guarantee needs.
    """
    names = [digest + str(label).encode() for digest, label in zip(digests, labels, strict=True)]
    is_kept = chances_of(features, shared, own=0) >= COMMON
    is_kept[np.unique(names, return_index=True)[1]] = True
    return np.flatnonzero(is_kept).tolist()


def chances_of(rows: Array, others: Array, own: int) -> Array:
    """Gives each row's chance of being drawn, column by column, from `others` less its `own`."""
    chances = np.ones(len(rows))
    for values, column in zip(rows.T, others.T, strict=True):
        if not chances.any():
            break
        ordered = np.sort(column)
        equal = ordered.searchsorted(values, "right") - ordered.searchsorted(values, "left")
        chances *= (equal - own) / max(1, len(others) - own)
    return chances
