"""The origin's own model answers what looks like its site's, and the federation the rest."""

from dataclasses import dataclass

import numpy as np

from cefi.core.storage import Array
from cefi.methods.rules import logsumexp, softmax

OWN_SAY, PEERS_SAY = 0.94, 0.36  # powers of the two opinions on a query of the own site
TEMPERATURES = (1, 1.5, 2, 3, 4, 6, 10, 16)
LEAST_MARGIN, MOST_MARGIN = 1.25, 7.25  # log-odds in the own site's favour
PRIOR_QUERIES, STEPS = 5, 100  # for the share of the own site's queries
TINY = 1e-300


@dataclass(frozen=True)
class Hedge:
    """All `logits` are `[N, M]`, of a mixture's components, and `own` `[N, C]` is the own model's.

    Attributes:
        members: `[M, C]`, 1 at each component's class.
        weights: `[M]`. The first `size` components are the own site's.
    """

    members: Array
    weights: Array
    size: int

    @property
    def own_weight(self) -> float:
        return float(self.weights[: self.size].sum() / self.weights.sum())

    def mix(self, share: float) -> Array:
        """`[C]`, of the classes, if that `share` of the queries is the own site's."""
        own, pooled = (self.weights[:n] @ self.members[:n] for n in (self.size, None))
        mixed: Array = share * own / own.sum() + (1 - share) * pooled / pooled.sum()
        return mixed

    def evidence(self, logits: Array) -> Array:
        """`[N, 1]`: log p(x | own site) - log p(x | other sites)."""
        if self.size == len(self.weights):
            return np.zeros((len(logits), 1))
        own, others = logsumexp(logits[:, : self.size]), logsumexp(logits[:, self.size :])
        prior = np.log(self.weights[: self.size].sum() / self.weights[self.size :].sum())
        found: Array = own - others - prior
        return found

    def _at_home(self, logits: Array, own: Array) -> tuple[Array, Array]:
        """The own site's Gaussians' opinion, and the evidence for that site.

        On a foreign query, they and the own model tend to disagree.
        """
        opinion = softmax(logits[:, : self.size]) @ self.members[: self.size]
        agreement = np.log((opinion * own).sum(1, keepdims=True) + 0.01) + 0.1
        return opinion, self.evidence(logits) + agreement

    def _chance(self, evidence: Array, share: float) -> Array:
        """That a query is of the own site, where the rest come from all sites alike."""
        weight = self.own_weight
        ratio = 1 / (weight + (1 - weight) * np.exp(-evidence.clip(-200, 200)))
        chance: Array = share * ratio / (share * ratio + 1 - share)
        return chance

    def probabilities(self, logits: Array, own: Array, share: float, margin: float) -> Array:
        if self.size == len(self.weights):
            return own
        together, (at_home, evidence) = softmax(logits) @ self.members, self._at_home(logits, own)
        tilted = (together + TINY) * (self.mix(1) / (self.mix(0) + TINY))
        peers = (at_home + tilted / tilted.sum(1, keepdims=True)) / 2
        floor = 0.1 / max(10, own.shape[1])  # so that neither opinion has a veto
        local = (own + floor) ** OWN_SAY * (peers + floor) ** PEERS_SAY * (own + peers > 1e-5)
        chance = self._chance(evidence + margin, share)
        hedged: Array = chance * local / local.sum(1, keepdims=True) + (1 - chance) * together
        return hedged

    def share_of(self, logits: Array, own: Array, prior: float) -> float:
        """Of unlabelled queries, by expectation maximisation."""
        evidence, share = self._at_home(logits, own)[1], prior
        for _ in range(STEPS):
            found = self._chance(evidence, share).sum()
            share = (found + PRIOR_QUERIES * prior) / (len(logits) + PRIOR_QUERIES)
        return float(share)

    def calibration(self, likelihoods: Array, labels: Array) -> tuple[float, float]:
        """From own rows that were left out: the temperature with the least log loss on them, and
        the margin by which even the most foreign-looking of them is taken for the own site's."""
        priors, is_right = np.log(self.weights), self.members.T[labels]

        def loss(temperature: float) -> float:
            right = (softmax(likelihoods / temperature + priors) * is_right).sum(1)
            return float(np.log(temperature) ** 2 - np.log(right + 1e-3).sum())

        temperature = min(TEMPERATURES, key=loss)
        least = self.evidence(likelihoods / temperature + priors).min()
        return temperature, float(np.clip(LEAST_MARGIN - 1 - least, LEAST_MARGIN, MOST_MARGIN))
