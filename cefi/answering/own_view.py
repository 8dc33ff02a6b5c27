"""What the origin's own model says to the same queries, as a check on the federation's answer."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from torch import Tensor

from cefi.core.storage import Array
from cefi.methods.rules import as_array, log, softmax
from cefi.protocol.method import Answer, Method
from cefi.protocol.peers import Peers

OWN_SAY = 0.8  # in the choice among the classes that it knows
FAIR_SHARE = 0.5  # of a class's share in the federation, from which a device knows it fully
Rows = TypeVar("Rows", Array, Tensor)


def divided(probabilities: Rows, own: Rows, known: Rows) -> Rows:
    """The federation says whether the class is one that the own model knows, and that which."""
    ceded = probabilities * OWN_SAY * known
    found: Rows = probabilities - ceded + ceded.sum(1)[:, None] * own
    return found


@dataclass(frozen=True)
class OwnView:
    """Attributes:
    own: `[N, C]`, the own model's probabilities.
    vote: `[N, C]`, the federation's by a plain vote, which leans less on the shared set.
    own_shares, shares: `[C]`, of each class in the device's data and in the federation's.
    """

    answer: Answer
    own: Array
    vote: Array
    own_shares: Array
    shares: Array

    @classmethod
    def of(cls, method: Method, answer: Answer, own_logits: Tensor, peers: Peers) -> Self:
        """`own_logits` are over the federation's classes."""
        own, pooled = as_array(method.node.class_counts), method.assumed_counts(answer, peers)
        vote, probabilities = method.plain_vote(answer, peers), softmax(as_array(own_logits))
        return cls(answer, probabilities, vote, own / own.sum(), pooled / pooled.sum())

    @property
    def known(self) -> Array:
        """`[C]`, from 0 to 1."""
        return np.minimum(1, self.own_shares / np.maximum(FAIR_SHARE * self.shares, 1e-12))

    def leaning(self) -> Answer:
        probabilities = divided((self.answer.probabilities + self.vote) / 2, self.own, self.known)
        return Answer(log(probabilities), self.answer.logits)

    def losses(self) -> Array:
        """`[N]`: how much likelier the own model's answer looks than the federation's."""
        likely, rows = divided(self.vote, self.own, self.known), np.arange(len(self.own))
        own, theirs = (scores.argmax(axis=1) for scores in (self.own, self.answer.scores))
        losses: Array = likely[rows, own] - likely[rows, theirs]
        return losses
