"""The origin's own model answers what looks like its site's, and the federation the rest."""

import math

import torch
from torch import Tensor

OWN_SAY, PEERS_SAY = 0.94, 0.36  # powers of the two opinions on a query of the own site
TEMPERATURES = (1, 1.5, 2, 3, 4, 6, 10, 16)
LEAST_MARGIN, MOST_MARGIN = 1.25, 7.25  # log-odds in the own site's favour
PRIOR_QUERIES, STEPS = 5, 100  # for the share of the own site's queries
TINY = 1e-37  # ONNX keeps its constants in float32


class Hedge:
    """All `logits` are `[N, M]`, of a mixture's components, and `own` `[N, C]` is the own model's.

    Args:
        members: `[M, C]`, 1 at each component's class.
        weights: `[M]`. The first `size` components are the own site's.
    """

    def __init__(self, members: Tensor, weights: Tensor, size: int) -> None:
        self.members, self.weights, self.size = members, weights, size
        self.is_alone = size == len(weights)
        self.own_weight = float(weights[:size].sum() / weights.sum())
        self._tilt = self.mix(1) / (self.mix(0) + TINY)
        self._prior = 0.0 if self.is_alone else float(weights[:size].sum() / weights[size:].sum())

    def mix(self, share: float) -> Tensor:
        """`[C]`, of the classes, if that `share` of the queries is the own site's."""
        own, pooled = (self.weights[:n] @ self.members[:n] for n in (self.size, None))
        return share * own / own.sum() + (1 - share) * pooled / pooled.sum()

    def evidence(self, logits: Tensor) -> Tensor:
        """`[N, 1]`: log p(x | own site) - log p(x | other sites)."""
        if self.is_alone:
            return torch.zeros_like(logits[:, :1])
        own, others = logits[:, : self.size], logits[:, self.size :]
        return own.logsumexp(1, True) - others.logsumexp(1, True) - math.log(self._prior)

    def _at_home(self, logits: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        """The own site's Gaussians' opinion, and the evidence for that site.

        On a foreign query, they and the own model tend to disagree.
        """
        opinion = logits[:, : self.size].softmax(1) @ self.members[: self.size]
        agreement = ((opinion * own).sum(1, True) + 0.01).log() + 0.1
        return opinion, self.evidence(logits) + agreement

    def _chance(self, evidence: Tensor, share: float) -> Tensor:
        """That a query is of the own site, where the rest come from all sites alike."""
        ratio = self.own_weight + (1 - self.own_weight) * (-evidence).clamp(max=200).exp()
        chance: Tensor = share / (share + (1 - share) * ratio)
        return chance

    def probabilities(self, logits: Tensor, own: Tensor, share: float, margin: float) -> Tensor:
        if self.is_alone:
            return own
        together, (at_home, evidence) = logits.softmax(1) @ self.members, self._at_home(logits, own)
        tilted = (together + TINY) * self._tilt
        peers = (at_home + tilted / tilted.sum(1, True)) / 2
        floor = 0.1 / max(10, own.shape[1])  # so that neither opinion has a veto
        local = (own + floor) ** OWN_SAY * (peers + floor) ** PEERS_SAY * (own + peers > 1e-5)
        chance = self._chance(evidence + margin, share)
        hedged: Tensor = chance * local / local.sum(1, True) + (1 - chance) * together
        return hedged

    def share_of(self, logits: Tensor, own: Tensor, prior: float) -> float:
        """Of unlabelled queries, by expectation maximisation."""
        evidence, share = self._at_home(logits, own)[1], prior
        for _ in range(STEPS):
            found = float(self._chance(evidence, share).sum())
            share = (found + PRIOR_QUERIES * prior) / (len(logits) + PRIOR_QUERIES)
        return share

    def calibration(self, likelihoods: Tensor, labels: Tensor) -> tuple[float, float]:
        """From own rows that were left out: the temperature with the least log loss on them, and
        the margin by which even the most foreign-looking of them is taken for the own site's."""
        priors, is_right = self.weights.log().float(), self.members.T.float()[labels]

        def loss(temperature: float) -> float:
            right = ((likelihoods / temperature + priors).softmax(1) * is_right).sum(1)
            return math.log(temperature) ** 2 - float((right + 1e-3).log().sum())

        temperature = min(TEMPERATURES, key=loss)
        least = float(self.evidence(likelihoods / temperature + priors).min())
        return temperature, min(max(LEAST_MARGIN - 1 - least, LEAST_MARGIN), MOST_MARGIN)
