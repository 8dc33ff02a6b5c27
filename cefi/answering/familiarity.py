"""How far a query lies from all that a device saw in the fit. Far out, its peers have no say."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from cefi.core.thinning import thinned
from cefi.methods.common.robust_scaler import REACH, typical_distances
from cefi.methods.common.whitening import principal
from cefi.protocol.messages import Tensors, as_kind, under
from cefi.protocol.participant import Participant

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
        rate: `[own classes]`, each one's share at the own site.
        boldness: how far the own model's logits spread, at most, on an ordinary sample.
    """

    centre: Tensor
    scale: Tensor
    directions: Tensor
    gains: Tensor
    limit: Tensor
    rate: Tensor | None = None
    boldness: Tensor | None = None

    @classmethod
    def after_fit(cls, me: Participant) -> Self:
        """Learns from some of the shared set, and some of the participant's records."""
        shared, logits = thinned(me.features(me.shared)).cpu(), thinned(me.logits(me.shared)).cpu()
        own, counts = shared[:0], me.class_counts.cpu().double()
        if me.has_records:
            own, own_logits = (part.cpu() for part in some_records(me))
            logits = torch.cat([logits, own_logits])
        elif (counts == 1).all():  # it has stated none
            counts = logits.double().softmax(1).sum(0)
        boldness = ROOM * _spread(logits).quantile(0.99).clamp(min=1e-6)
        return replace(cls.fit(shared, own), rate=counts / counts.sum(), boldness=boldness)

    @classmethod
    def fit(cls, shared: Tensor, own: Tensor) -> Self:
        """Shapes the distance by half of these features, and sets its limit by the others.

        No own row shapes a direction, since an odd record would be one of them.
        """
        public, private = _halves(shared), _halves(own)
        shaping, held_out = (torch.cat(halves) for halves in zip(public, private, strict=True))
        centre, typical = typical_distances(shaping)
        gaps = shaping - centre
        sizes = typical.maximum(
            gaps.clamp(-REACH * typical, REACH * typical).square().mean(0).sqrt()
        )
        is_rare = (gaps != 0).float().mean(0) < RARE
        usual = sizes[~is_rare].median() if not is_rare.all() else sizes.max().clamp(min=1e-6)
        scale = 1 / torch.where(is_rare, sizes.maximum(usual), sizes)
        standard = (gaps * scale).clamp(-REACH, REACH)[: len(public[0])]
        variances, directions = principal(standard, min(COMPONENTS, max(1, len(standard) // 2)))
        total, width = standard.square().mean(0).sum(), shared.shape[1]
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
        return as_kind(KIND, {name: v for name, v in vars(self).items() if v is not None})

    def distances(self, features: Tensor) -> Tensor:
        standard = ((features - self.centre) * self.scale).clamp(-1e12, 1e12)
        return standard.square().sum(1) - (standard @ self.directions).square() @ self.gains

    def trust(self, features: Tensor) -> Tensor:
        """Gives `[N]`: 1 within the limit, and a quarter at twice that."""
        return (self.distances(features) / self.limit).double().abs().clamp(min=1) ** -2.0

    def composure(self, logits: Tensor) -> Tensor:
        """Gives `[N]`: 1 while the own logits spread as they did, and a quarter at twice that."""
        if self.boldness is None:
            return torch.ones_like(logits[:, 0]).double()
        return (_spread(logits) / self.boldness).double().clamp(min=1) ** -2.0


def some_records(me: Participant) -> tuple[Tensor, Tensor]:
    """Gives the features and the logits of enough of its records for a median."""
    return me.view_of_records(thinned(torch.arange(len(me.records().labels))))


def _spread(logits: Tensor) -> Tensor:
    """Gives `[N]`, from each row's lowest logit to its highest. No logits spread by 0."""
    padded = torch.cat([logits, logits.sum(1, keepdim=True) / max(1, logits.shape[1])], 1)
    bounded = padded.clamp(-1e12, 1e12)
    return bounded.amax(1) - bounded.amin(1)


def _halves(rows: Tensor) -> tuple[Tensor, Tensor]:
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    return rows[order[::2]], rows[order[1::2]]
