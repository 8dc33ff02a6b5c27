"""A model's scores of the shared set, as weights by which those samples stand in for records."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cefi.methods.common.additive import FEWEST_RECORDS

SHARPENING = 2  # the power of a probability, so that a sample of an unknown class counts for little
USUAL_RECORDS = 40  # assumed of a class whose count is not stated
# Without counts, a class may rest on one record if the model's mean probability of it is under:
RARE_OF_TWO, RARE_OF_MANY = 0.01, 0.25  # a share; and a part of an even share


@dataclass(frozen=True)
class Votes:
    """Attributes:
    shares: `[C]`, the model's mean probability of each class.
    ratios: `[S, C]`, each sample's weight in each class. A column's mean is 1.
    """

    shares: Tensor
    ratios: Tensor

    @classmethod
    def of(cls, logits: Tensor) -> Self:
        probabilities = logits.double().softmax(1)
        weights = probabilities**SHARPENING + 1e-300
        return cls(probabilities.mean(0), weights / weights.mean(0))

    @property
    def samples(self) -> Tensor:
        """`[C]`: how many equal samples would be as telling as each class's weighted ones."""
        return len(self.ratios) / self.ratios.square().mean(0)

    @property
    def rough_counts(self) -> Tensor:
        """`[C]`, coarse and at most 1, for a model whose counts are not stated."""
        return 2 ** (self.shares.clamp(min=1e-4).log2().round() / 2)

    def are_common(self) -> Tensor:
        """`[C]`: whether the model treats each class as one of which it has seen many records."""
        classes = len(self.shares)
        return self.shares >= (RARE_OF_TWO if classes == 2 else RARE_OF_MANY / classes)

    def noisy_scores(self, draws: Tensor, noise: float, counts: Tensor | None) -> Tensor:
        """Gives `[S, C]` scores whose class means have `noise` standard errors of noise.

        Those are the errors of a mean of the records, or of the samples if these are fewer. So a
        larger shared set shows the model no more sharply.
        """
        records = torch.full_like(self.shares, USUAL_RECORDS) if counts is None else counts
        sizes = self.samples.minimum(records.clamp(min=FEWEST_RECORDS))
        return self.ratios - 1 + noise * (len(draws) / sizes).sqrt() * draws
