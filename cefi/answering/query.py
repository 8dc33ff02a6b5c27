"""A batch of queries at its origin, and all that the steps read beside the method's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cefi.answering.familiarity import Familiarity
from cefi.protocol.abilities import Polling
from cefi.protocol.method import Answer, Method
from cefi.protocol.peers import Peers


@dataclass
class Query:
    """One batch of queries. It works out only what a step asks for, in float64 on the CPU.

    Attributes:
        answer: the method's.
        seen: what the origin saw in the fit, if its method doubts far-out queries.
        leans: whether the origin's own model chooses among the classes that it knows.
        shares: `[C]`, the mix of classes that the user expects, if any.
        is_traced: whether a graph is being made, in which no step may depend on the values.
    """

    method: Method
    peers: Peers
    inputs: Any
    answer: Answer
    seen: Familiarity | None = None
    leans: bool = False
    shares: Tensor | None = None
    is_traced: bool = False

    @cached_property
    def own(self) -> Tensor:
        """`[N, C]`, the own model's probabilities. Without a model, they are its `own_rate`."""
        node = self.method.node
        own = node.spread(node.me.logits(self.inputs)).cpu().double().softmax(1)
        return own if node.me.has_model else 0 * own + self.own_rate

    @cached_property
    def own_shares(self) -> Tensor:
        """`[C]`, each class's share of the origin's training rows."""
        counts = self.method.node.class_counts.cpu().double()
        return counts / counts.sum().clamp(min=1e-12)

    @cached_property
    def own_rate(self) -> Tensor:
        """`[C]`, how common the origin takes each class to be at its own site."""
        node = self.method.node
        if not node.me.has_model:  # its few rows may lack a class
            return self.assumed / self.assumed.sum()
        if not self.seen or self.seen.rate is None:
            return self.own_shares
        return torch.zeros_like(self.own_shares).index_copy(
            0, node.columns.cpu(), self.seen.rate.double()
        )

    @cached_property
    def assumed(self) -> Tensor:
        """`[C]`, in proportion to the mix of classes that the method's answer assumes."""
        return torch.tensor(self.method.assumed_counts(self.answer, self.peers)).double()

    @cached_property
    def vote(self) -> Tensor | None:
        """`[N, C]`, the probabilities by a plain vote, if the peers have answered too."""
        if not isinstance(self.method, Polling):
            return None
        return torch.from_numpy(self.method.plain_vote(self.answer, self.peers))

    def familiarity(self) -> Tensor | None:
        """Gives `[N]`: 1, or less for a far-out query, and 0 where every value is missing."""
        if not self.seen:
            return None
        me = self.method.node.me
        return self.seen.trust(me.features(self.inputs).cpu()) * ~me.is_blank(self.inputs)

    def composure(self) -> Tensor:
        """Gives `[N]`: 1, or less where the own model is surer than it ever was in the fit."""
        assert self.seen
        return self.seen.composure(self.method.node.me.logits(self.inputs).cpu())
