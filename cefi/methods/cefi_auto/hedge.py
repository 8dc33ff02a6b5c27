"""Whether a query is from the origin's own site, where its own rows know best."""

import math

import torch
from torch import Tensor

TINY = 1e-37  # ONNX keeps its constants in float32
TEMPERATURES = (1, 1.5, 2, 3, 4, 6, 10, 16)  # of the Gaussians, which are too sure as they are
MARGINS = torch.arange(1, 8, 0.5)  # log-odds in the own site's favour
MARGIN_COST = 0.005  # the log loss on own rows that one more of margin must save
FEW_ROWS = 20  # so few add 1 to the margin, since they show little of what the site gets
LEAST_RIGHT = 1e-3  # is added to the right class's probability, so that no one row decides
PRIOR_QUERIES, STEPS = 5, 100  # of the estimate of the own site's share of queries


class Hedge:
    """Reads the `logits` `[N, M]` of a mixture, which has a component for each site and class.

    A `share` is that of the queries which are the own site's. The rest come from all the sites
    alike, and so some of those are the own site's too.

    Args:
        members: `[M, C]`, 1 at each component's class.
        weights: `[M]`. The first `size` components are the own site's.
    """

    def __init__(self, members: Tensor, weights: Tensor, size: int) -> None:
        self.members, self.weights, self.size = members, weights, size
        self.has_peers = size < len(weights)
        self.tells_sites_apart = self.has_peers and size > 0
        self.own_weight = float(weights[:size].sum() / weights.sum().clamp(min=TINY))

    def mix(self, share: float) -> Tensor:
        """Gives `[C]`, how common each class is among the queries."""
        own, pooled = (self.weights[:n] @ self.members[:n] for n in (self.size or None, None))
        return share * own / own.sum() + (1 - share) * pooled / pooled.sum()

    def together(self, logits: Tensor) -> Tensor:
        """Gives `[N, C]`, the classes' probabilities for a query from any site."""
        return logits.softmax(1) @ self.members

    def evidence(self, logits: Tensor) -> Tensor:
        """Gives `[N, 1]`: log p(x | own site) - log p(x | other sites)."""
        if not self.tells_sites_apart:
            return torch.zeros_like(logits[:, :1])
        own, others = logits[:, : self.size], logits[:, self.size :]
        return _log_sum(own) - _log_sum(others) - _log_odds(self.own_weight)

    def chance(self, evidence: Tensor, share: float) -> Tensor:
        """Gives `[N, 1]`, the chance that a query is from the own site."""
        if not self.tells_sites_apart:
            return torch.ones_like(evidence)
        return (evidence + _log_odds(share + (1 - share) * self.own_weight)).sigmoid()

    def share_of(self, evidence: Tensor, prior: float) -> float:
        """Estimates the share from unlabelled queries, by expectation maximisation."""
        ratios = self.own_weight + (1 - self.own_weight) * (-evidence).clamp(max=200).exp()
        share = prior
        for _ in range(STEPS):
            found = float((share / (share + (1 - share) * ratios)).sum())
            share = (found + PRIOR_QUERIES * prior) / (len(evidence) + PRIOR_QUERIES)
        return share

    def temperature(self, likelihoods: Tensor, labels: Tensor) -> float:
        """Chooses by the log loss of left-out own rows. A few rows leave it near 1."""

        def loss(temperature: float) -> float:
            answers = self.together(likelihoods / temperature + self.weights.log())
            return math.log(temperature) ** 2 + _log_loss(answers, labels) * len(labels)

        return min(TEMPERATURES, key=loss)

    def margin(self, logits: Tensor, at_home: Tensor, labels: Tensor, share: float) -> float:
        """Chooses how far the evidence is shifted, so that own rows are not taken for foreign.

        Args:
            logits, at_home: the mixture's and the own site's answers to left-out own rows.
        """
        evidence, together = self.evidence(logits), self.together(logits)

        def loss(margin: float) -> float:
            answers = together.lerp(at_home, self.chance(evidence + margin, share))
            return _log_loss(answers, labels) + MARGIN_COST * margin

        return float(min(MARGINS.tolist(), key=loss)) + FEW_ROWS / len(labels)


def _log_sum(logits: Tensor) -> Tensor:
    """`logsumexp` over each row. An ONNX runtime's own overflows on a far-out query."""
    return logits[:, :1] - logits.log_softmax(1)[:, :1]


def _log_odds(chance: float) -> float:
    return math.log(max(chance, TINY) / max(1 - chance, TINY))


def _log_loss(probabilities: Tensor, labels: Tensor) -> float:
    return -float((probabilities.gather(1, labels[:, None]) + LEAST_RIGHT).log().mean())
