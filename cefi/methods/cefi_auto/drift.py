"""A column that has drifted, as a date does, must not make an own query look like a peer's."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cefi.protocol.messages import Tensors, as_kind, under

KIND = "drift"
MOST_COLUMNS = 2  # of a query, which may have drifted. If many have, it is from another site.
LEAST_EVIDENCE, FULL_EVIDENCE = 1.5, 4.5  # against the own site, which those columns alone give


@dataclass(frozen=True)
class Drift:
    """What shows that a cell has drifted, and what it would be otherwise.

    Attributes:
        low, high: `[D]`, each column's range in the shared set.
        usual: `[D]`, a middling value of each at the own site.
    """

    low: Tensor
    high: Tensor
    usual: Tensor

    @classmethod
    def fit(cls, shared: Tensor, own: Tensor) -> Self:
        middle = own.sort(0).values[len(own) // 4 : len(own) - len(own) // 4]
        return cls(shared.amin(0), shared.amax(0), middle.mean(0))

    @classmethod
    def of(cls, kept: Tensors) -> Self | None:
        return cls(**found) if (found := under(KIND, kept)) else None

    def tensors(self) -> Tensors:
        return as_kind(KIND, vars(self))

    def undone(self, features: Tensor) -> Tensor | None:
        """Gives the rows with usual values in their furthest-out cells, or None if none is out."""
        beyond = (features - features.clamp(self.low, self.high)).abs() * (self.high > self.low)
        if not torch.compiler.is_exporting() and not beyond.any():
            return None
        beyond = beyond / (self.high - self.low).clamp(min=1e-9)
        furthest = beyond.topk(min(MOST_COLUMNS, beyond.shape[1])).values[:, -1:]
        return torch.where((beyond > 0) & (beyond >= furthest), self.usual, features)


def owed_to_drift(evidence: Tensor, without_drift: Tensor) -> Tensor:
    """Gives `[N, 1]`, from 0 to 1: how surely those cells alone have made a query look foreign."""
    gained = without_drift - evidence
    return ((gained - LEAST_EVIDENCE) / (FULL_EVIDENCE - LEAST_EVIDENCE)).clamp(0, 1)
