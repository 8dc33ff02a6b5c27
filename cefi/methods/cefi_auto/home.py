"""The answer to a query of the own site: its model, the regression and the Gaussians, stacked."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from cefi.methods.cefi_auto.own_rows import Judges
from cefi.methods.cefi_auto.regression import PeerLabels, Regression, predicted
from cefi.methods.cefi_auto.stacking import Stack
from cefi.protocol.messages import Tensors, as_kind, under

# The weights of the own model, the regression and the Gaussians, before any row has judged them.
EXPECTED = (0.6, 1.2, 0.1)
UNJUDGED = (1.2, 0.0, 0.4)  # where no row ever will, so that the own model must be trusted
WITHOUT_MODEL = (0.0, 1.5, 0.1)
# How firmly a class's bias starts from 0. Without a model, few rows must not undo the peers' rate.
BIAS_FIRMNESS, BIAS_FIRMNESS_WITHOUT_MODEL = 0.4, 4.0
FEW_RECORDS = 3  # of a class in all, at which the own model speaks half for the other opinions


@dataclass(frozen=True)
class Home:
    """All that the origin keeps for that answer.

    Attributes:
        regression: `[D + 1, C]`, the weights of a `Regression`.
        ignorance: `[C]`, 1 for a class of which it has seen no record, and less for one of many.
    """

    regression: Tensor
    ignorance: Tensor
    stack: Stack

    @classmethod
    def unjudged(cls, regression: Regression, has_model: bool) -> Self:
        weights = regression.weights.new_tensor(UNJUDGED if has_model else WITHOUT_MODEL)
        ignorance = FEW_RECORDS / (FEW_RECORDS + regression.counts)
        return cls(regression.weights, ignorance, Stack(weights, torch.zeros_like(ignorance)))

    @classmethod
    def of(cls, kind: str, kept: Tensors) -> Self | None:
        if not (found := under(kind, kept)):
            return None
        stack = Stack(found["weights"], found["biases"])
        return cls(found["regression"], found["ignorance"], stack)

    def tensors(self, kind: str) -> Tensors:
        parts = {"regression": self.regression, "ignorance": self.ignorance, **vars(self.stack)}
        return as_kind(kind, parts)

    def of_classes(self, columns: list[int]) -> Self:
        stack = Stack(self.stack.weights, self.stack.biases[columns])
        return type(self)(self.regression[:, columns], self.ignorance[columns], stack)

    def opinions(self, own: Tensor | None, regression: Tensor, together: Tensor | None) -> Tensor:
        """Gives `[N, C, 3]`. An opinion that is None is the same for every class."""
        if own is not None:
            regression = regression.lerp(own, self.ignorance)
        parts = (own, regression, together)
        return torch.stack([torch.ones_like(regression) if p is None else p for p in parts], 2)

    def probabilities(self, view: Tensor, own: Tensor | None, together: Tensor | None) -> Tensor:
        """Gives `[N, C]`, from the `own` model's probabilities and the Gaussians'."""
        regression = predicted(self.regression, view)
        return self.stack.probabilities(self.opinions(own, regression, together))

    def at_peers_rate(self, shared: Tensor, together: Tensor, peers: PeerLabels) -> Self:
        """Sets the biases so that its mean risk on the peers' records would be their rate."""
        opinions = self.opinions(None, predicted(self.regression, shared), together)
        counts = peers.weights.outer(peers.counts.sum(0).clamp(min=0)) / peers.weights.sum()
        return replace(self, stack=self.stack.fitted(opinions, counts, BIAS_FIRMNESS, None))

    def judged(self, judges: Judges, opinions: Tensor) -> Self:
        """Learns the weights and the biases from left-out `opinions` on the judges."""
        stack, least = self.stack, torch.zeros_like(self.stack.weights)
        firmness = BIAS_FIRMNESS_WITHOUT_MODEL
        if judges.own is not None:
            stack, firmness = Stack(least.new_tensor(EXPECTED), stack.biases), BIAS_FIRMNESS
        if judges.is_stand_in:  # the model itself may be far better than a last layer
            least[0] = EXPECTED[0]
        counts = one_hot(judges.labels, opinions.shape[1])
        return replace(self, stack=stack.fitted(opinions, counts, firmness, least))
