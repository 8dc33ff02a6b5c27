"""The one way from a method's scores to an answer.

`predict`, `evaluate`, a member's check of a new fit, the ONNX export and the benchmark all run
`STEPS`. Each step is in torch, and treats every row by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from cefi.answering.query import Query

LEANING = 0.8  # the own model's say in the choice among the classes that it knows
FAIR_SHARE = 0.5  # of a class's share in the federation, from which a device knows it fully
FALLING_BACK = 0.9  # the own model's say on a far-out query. The own rate has the rest.
TINY = 1e-37  # ONNX keeps its constants in float32


@dataclass(frozen=True)
class Draft:
    """An answer on its way through the steps.

    Attributes:
        scores: `[N, C]`; the highest wins. They are the method's until a step changes the row.
        probabilities: `[N, C]`.
        familiarity: `[N]`, 1 or less. Less marks a far-out query.
    """

    scores: Tensor
    probabilities: Tensor
    familiarity: Tensor

    @classmethod
    def of(cls, scores: Tensor, temperature: float) -> Self:
        return cls(scores, (scores / temperature).softmax(1), torch.ones_like(scores[:, 0]))

    def changed_to(self, probabilities: Tensor) -> Self:
        return replace(self, scores=probabilities.log(), probabilities=probabilities)


def lean_on_own_model(draft: Draft, query: Query) -> Draft:
    """After a fit on a poor shared set, the own model chooses among the classes that it knows."""
    if not query.leans:
        return draft
    found = draft.probabilities if query.vote is None else (draft.probabilities + query.vote) / 2
    assumed = query.assumed / query.assumed.sum()
    known = (query.own_shares / (FAIR_SHARE * assumed).clamp(min=1e-12)).clamp(max=1)
    ceded = found * LEANING * known
    return draft.changed_to(found - ceded + ceded.sum(1, keepdim=True) * query.own)


def expect_class_mix(draft: Draft, query: Query) -> Draft:
    """Applies Bayes' rule, where the user has stated how common each class is."""
    if query.shares is None:
        return draft
    return draft.changed_to(_reweighted(draft.probabilities, query.shares, query.assumed))


def fall_back_when_far_out(draft: Draft, query: Query) -> Draft:
    """The further a query lies from all that the fit saw, the more the own site answers alone."""
    familiarity = query.familiarity()
    if familiarity is None or (not query.is_traced and bool((familiarity == 1).all())):
        return draft
    say = FALLING_BACK * query.composure()[:, None]
    alone = say * query.own + (1 - say) * query.own_rate
    if query.shares is not None:
        alone = _reweighted(alone, query.shares, query.own_rate)
    kept = familiarity[:, None]
    mixed = kept * draft.probabilities + (1 - kept) * alone
    return Draft(torch.where(kept < 1, mixed.log(), draft.scores), mixed, familiarity)


STEPS: tuple[Callable[[Draft, Query], Draft], ...] = (
    lean_on_own_model,
    expect_class_mix,
    fall_back_when_far_out,
)


def finished(draft: Draft, query: Query) -> Draft:
    for step in STEPS:
        draft = step(draft, query)
    return draft


def _reweighted(probabilities: Tensor, shares: Tensor, assumed: Tensor) -> Tensor:
    # A class that nobody was trained on stays as unlikely as it is.
    weights = shares / torch.where(assumed > 0, assumed, assumed.sum())
    weighted = probabilities.clamp(min=TINY) * weights
    return weighted / weighted.sum(1, keepdim=True)
