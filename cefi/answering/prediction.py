"""What a query gives back."""

from dataclasses import dataclass, field

import numpy as np

from cefi.core.storage import Array
from cefi.protocol.participant import Label


@dataclass(frozen=True)
class Prediction:
    """The answers to a batch of queries.

    Attributes:
        labels: `[N]` class names, with None for a query that is left unanswered.
        scores: `[N, C]`, what the rule made of the answers; the highest wins.
        device_scores: `[K, N, C]`, the logits of the devices that answered.
        devices: their positions in the federation. A pooled method's origin answers alone.
        classes: the names of the `C` columns.
        bytes_sent: over all these queries, in both directions.
        missing: the positions of those who were asked and did not answer.
        probabilities: `[N, C]`, of each class.
        doubts: the warnings about the fit and about these answers, which Python shows only once.
        familiarity: `[N]`: 1, or less for a query that is far from all that the origin has seen.
            The rest of its probabilities then comes from the own model and the own rate.
        odd_columns: for each row of a table whose familiarity is under 0.1, the column that lies
            furthest out. It is None for every other row.
    """

    labels: Array
    scores: Array
    device_scores: Array
    devices: list[int]
    classes: list[Label]
    bytes_sent: int
    missing: list[int] = field(default_factory=list)
    probabilities: Array = field(default_factory=lambda: np.empty((0, 0)))
    doubts: list[str] = field(default_factory=list)
    familiarity: Array = field(default_factory=lambda: np.empty(0))
    odd_columns: list[str | None] = field(default_factory=list)

    @property
    def confidence(self) -> Array:
        """`[N]`, the probability of the likeliest class. Far out, it falls to that of a guess."""
        guess = 1 / self.probabilities.shape[1]
        highest = self.probabilities.max(axis=1)
        found: Array = self.familiarity * highest + (1 - self.familiarity) * guess
        return found

    @property
    def answered(self) -> Array:
        """`[N]`, False where the confidence was under `min_confidence`."""
        return np.array([label is not None for label in self.labels])
