"""A ridge regression from the origin's view to the class, on its peers' records and its own.

The origin has none of its peers' records. But their messages give each shared sample a weight and a
soft label, so the shared set stands in for them.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from cefi.methods.cefi_auto.mixture import Components
from cefi.methods.cefi_auto.own_rows import Moments
from cefi.methods.common.discriminant import means

RIDGE = 8.0  # in records whose view has length 1
DECAY = 1.5  # the power of its rank by which a direction of the view is expected to matter less
SITES_DIFFER = 0.5  # the variance of the own site's departure, against that of the common weights


@dataclass(frozen=True)
class PeerLabels:
    """The shared set as a stand-in for the peers' records.

    Attributes:
        weights: `[S]`, how many of the peers' records each shared sample stands for.
        counts: `[S, C]`, how many of those are of each class. Noise can make a count negative.
    """

    weights: Tensor
    counts: Tensor

    @classmethod
    def of(cls, parts: Components, classes: int) -> Self:
        members = one_hot(parts.classes, classes).double()
        counts = parts.scores.new_zeros(len(parts.scores), classes).double()
        for site in parts.sites[parts.sites > 0].unique().tolist():
            is_its = parts.sites == site
            records = members[is_its] * parts.weights[is_its, None].double()
            told, totals = (1 + parts.scores[:, is_its].double()) @ records, records.sum(0)
            # Noise can put the peer's density below 0, which no weight may be.
            lacking = (-told.sum(1, keepdim=True) / totals.sum()).clamp(min=0)
            counts += (told + lacking * totals) / len(counts)
        return cls(counts.sum(1).clamp(min=0), counts)


class Regression:
    """The peers' labels give a Gaussian prior on the weights, which the own rows then update.

    Args:
        shared: `[S, D]`, the origin's view of the shared set.
        own: by the federation's classes.

    Attributes:
        weights: `[D + 1, C]`, from the view to each class's probability. The last row is the bias.
        counts: `[C]`, of the records that it has learnt from.
    """

    def __init__(self, shared: Tensor, peers: PeerLabels, own: Moments) -> None:
        shared, classes = shared.double(), len(own.counts)
        expected = (torch.arange(shared.shape[1]).to(shared) + classes) ** -DECAY
        expected /= RIDGE * (shared.square().mean(0) @ expected).clamp(min=1e-12)
        # In these units, every common weight has a prior variance of 1.
        self._scale = pad(expected, (0, 1), value=1 / RIDGE).sqrt()
        mix = peers.counts.sum(0) if peers.weights.any() else own.counts
        mix = mix.clamp(min=0) / mix.clamp(min=0).sum().clamp(min=1e-12)

        self.counts = own.counts + peers.counts.sum(0).clamp(min=0)

        rows, identity = self._scaled(shared), torch.eye(len(self._scale)).to(shared)
        covariance = torch.linalg.inv((rows.T * peers.weights) @ rows + identity)
        common = covariance @ rows.T @ (peers.counts - peers.weights[:, None] * mix)
        covariance[:-1, :-1] += SITES_DIFFER * identity[:-1, :-1]

        centres = self._scaled(means(own.counts, own.sums))
        sums = centres * own.counts[:, None]
        gram = pad(own.scatter, (0, 1, 0, 1)) * self._scale.outer(self._scale) + centres.T @ sums
        self._covariance = torch.linalg.solve(covariance @ gram + identity, covariance)
        errors = sums.T - sums.sum(0).outer(mix) - gram @ common
        self.weights = (common + self._covariance @ errors) * self._scale[:, None]
        self.weights[-1] += mix

    def _scaled(self, view: Tensor) -> Tensor:
        return pad(view.double(), (0, 1), value=1) * self._scale

    def left_out(self, view: Tensor, labels: Tensor, are_fitted: Tensor) -> Tensor:
        """Gives `[N, C]`, the answers to own rows as a refit without each would give them."""
        rows, truth = self._scaled(view), one_hot(labels, self.weights.shape[1])
        leverages = (rows @ self._covariance * rows).sum(1) * are_fitted
        errors: Tensor = (truth - predicted(self.weights, view)) / (1 - leverages[:, None])
        return truth - errors


def predicted(weights: Tensor, view: Tensor) -> Tensor:
    """Gives `[N, C]`, which are probabilities but that they may lie below 0 or above 1."""
    return torch.addmm(weights[-1], view.double(), weights[:-1])
