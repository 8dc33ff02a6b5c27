"""How closely a peer can copy a victim's classifier from its answers."""

from dataclasses import dataclass

from torch import Tensor

from cefi.privacy import regression
from cefi.privacy.transcript import Transcript

SHARPNESS = 3


@dataclass(frozen=True)
class Answered:
    """Attributes:
    answers: `[S, C]`, the victim's scores of some shared samples.
    shared_features: `[S, D]`, the party's view of those. It is the victim's, if that is public.
    features: `[N, D]`, its view of the samples whose labels it must foretell.
    """

    answers: Tensor
    shared_features: Tensor
    features: Tensor
    transcript: Transcript


def copy(answered: Answered) -> Tensor:
    """Each answer is standardised, since it may be logits, ratios or probabilities."""
    answers = answered.answers
    labels = (SHARPNESS * answers / answers.std(1, keepdim=True).clamp(min=1e-12)).softmax(1)
    scores = regression.lifted(answered.shared_features, labels, for_labels=True)
    return scores(answered.features).argmax(1)


def budgets(most: int) -> list[int]:
    """The numbers of answers to try: 10, 30, 100 and so on, and all of them."""
    return [n for power in range(1, 9) for n in (10**power, 3 * 10**power) if n < most] + [most]
