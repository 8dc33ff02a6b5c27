"""How far a query lies from all that a device saw in the fit. Far out, no answer is confident."""

from dataclasses import asdict, dataclass
from typing import Self

import torch
from torch import Tensor

from cefi.answering.own_view import Rows
from cefi.methods.common.robust_scaler import REACH, typical_distances
from cefi.methods.common.whitening import principal
from cefi.protocol.messages import Tensors, as_kind, under

KIND, COMPONENTS = "familiar", 64
RARE = 0.1  # a column in which fewer rows differ has no size of its own
FLOOR = 0.05  # of the mean variance, which every direction is granted
ROOM, FEW = 1.2, 100  # the limit's margin, and the held-out rows that add 1 to it


@dataclass(frozen=True)
class Familiarity:
    """A Mahalanobis distance, with one variance for all that the principal directions miss.

    Attributes:
        gains: `[R]`, by how much each direction's variance shortens the distance.
        limit: the squared distance up to which an answer is left as it is.
    """

    centre: Tensor
    scale: Tensor
    directions: Tensor
    gains: Tensor
    limit: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> Self:
        """Half of the rows shape the distance, and the others set its limit."""
        shaping, held_out = features[::2], features[1::2]
        centre, typical = typical_distances(shaping)
        gaps = shaping - centre
        sizes = typical.maximum(
            gaps.clamp(-REACH * typical, REACH * typical).square().mean(0).sqrt()
        )
        is_rare = (gaps != 0).float().mean(0) < RARE
        usual = sizes[~is_rare].median() if not is_rare.all() else sizes.max().clamp(min=1e-6)
        scale = 1 / torch.where(is_rare, sizes.maximum(usual), sizes)
        standard = (gaps * scale).clamp(-REACH, REACH)
        variances, directions = principal(standard, min(COMPONENTS, max(1, len(shaping) // 2)))
        total, width = standard.square().mean(0).sum(), features.shape[1]
        rest = (total - variances.sum()) / max(1, width - len(variances))
        rest = rest.maximum(FLOOR * total / width).clamp(min=1e-12)
        shape = centre, scale, directions, variances / (variances + rest)
        distances = cls(*shape, torch.ones(())).distances(held_out)
        # A few wild rows in the shared set must not make every wild query familiar.
        limit = distances.quantile(0.99).minimum(100 * distances.median()).maximum(FLOOR * total)
        return cls(*shape, limit.clamp(min=1e-6) * (ROOM + FEW / len(held_out)))

    @classmethod
    def of(cls, kept: Tensors) -> Self | None:
        return cls(**found) if (found := under(KIND, kept)) else None

    def tensors(self) -> Tensors:
        return as_kind(KIND, asdict(self))

    def distances(self, features: Tensor) -> Tensor:
        standard = ((features - self.centre) * self.scale).clamp(-1e12, 1e12)
        return standard.square().sum(1) - (standard @ self.directions).square() @ self.gains

    def trust(self, features: Tensor) -> Tensor:
        """`[N]`: 1 within the limit, and a quarter at twice that."""
        return (self.distances(features) / self.limit).double().abs().clamp(min=1) ** -2.0


def flattened(probabilities: Rows, trust: Rows, even: Rows | float) -> Rows:
    """Towards `even` chances for the classes that are possible. Their order stays."""
    mixed: Rows = trust[:, None] * probabilities + (1 - trust[:, None]) * even
    return mixed
