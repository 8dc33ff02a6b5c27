"""All that an origin works out from its peers' class means and its own rows."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor, nn
from torch.nn.functional import one_hot

from cefi.methods.cefi_auto.hedge import Hedge
from cefi.methods.cefi_auto.home import Home
from cefi.methods.cefi_auto.mixture import Mixture
from cefi.methods.cefi_auto.own_rows import Judges, Moments
from cefi.methods.cefi_auto.regression import PeerLabels, Regression

UNJUDGED_TEMPERATURE, UNJUDGED_MARGIN = 3.0, 3.0  # for an origin with no labelled rows


@dataclass
class Learning:
    """Each property is one step, and is worked out when it is first asked for.

    Attributes:
        shared: `[S, D]`, the origin's view of the shared set.
        own: the moments of its records, by the federation's classes.
        share: of its queries that it takes for its own site's, until it adapts.
    """

    mixture: Mixture
    shared: Tensor
    own: Moments
    judges: Judges | None
    has_model: bool
    share: float

    @cached_property
    def hedge(self) -> Hedge:
        parts = self.mixture.parts
        members = one_hot(parts.classes, len(self.own.counts)).double()
        return Hedge(members, parts.weights.double(), int((parts.sites == 0).sum()))

    @cached_property
    def temperature(self) -> float:
        if not self.judges:
            return UNJUDGED_TEMPERATURE
        return self.hedge.temperature(self._likelihoods, self.judges.labels)

    @cached_property
    def layer(self) -> nn.Linear:
        return self.mixture.layer(self.temperature)

    @cached_property
    def home(self) -> Home:
        """The answer to a query of the own site."""
        home = self._unjudged
        if not self.has_model and self.hedge.has_peers:
            together = self.hedge.together(self.layer(self.shared).double())
            home = home.at_peers_rate(self.shared, together, self._peers)
        return home.judged(self.judges, self._opinions) if self.judges else home

    @cached_property
    def alone(self) -> Home | None:
        """The same with no peer, if it has rows to learn that from."""
        if not (judges := self.judges):
            return None
        nobody = PeerLabels(0 * self._peers.weights, 0 * self._peers.counts)
        regression = Regression(self.shared, nobody, self.own)
        left_out = regression.left_out(judges.view, judges.labels, self._are_fitted)
        home = Home.unjudged(regression, self.has_model)
        return home.judged(judges, home.opinions(judges.own, left_out, None))

    @cached_property
    def margin(self) -> float:
        if not self.judges:
            return UNJUDGED_MARGIN
        return self.hedge.margin(self._logits, self._at_home, self.judges.labels, self.share)

    def left_out(self, share: float, margin: float) -> Tensor:
        """Gives `[N, C]`, the whole answer to each of the judges as if it had been left out."""
        chance = self.hedge.chance(self.hedge.evidence(self._logits) + margin, share)
        return self.hedge.together(self._logits).lerp(self._at_home, chance)

    @cached_property
    def _peers(self) -> PeerLabels:
        return PeerLabels.of(self.mixture.parts, len(self.own.counts))

    @cached_property
    def _regression(self) -> Regression:
        return Regression(self.shared, self._peers, self.own)

    @cached_property
    def _unjudged(self) -> Home:
        return Home.unjudged(self._regression, self.has_model)

    @cached_property
    def _are_fitted(self) -> Tensor:
        assert self.judges
        return (self.own.counts > 0)[self.judges.labels] & self.judges.are_records

    @cached_property
    def _likelihoods(self) -> Tensor:
        assert self.judges
        return self.mixture.left_out(
            self.judges.view, self.judges.labels, self._are_fitted
        ).double()

    @cached_property
    def _logits(self) -> Tensor:
        return self._likelihoods / self.temperature + self.hedge.weights.log()

    @cached_property
    def _opinions(self) -> Tensor:
        judges = self.judges
        assert judges
        regression = self._regression.left_out(judges.view, judges.labels, self._are_fitted)
        together = self.hedge.together(self._logits) if self.hedge.has_peers else None
        return self._unjudged.opinions(judges.own, regression, together)

    @cached_property
    def _at_home(self) -> Tensor:
        return self.home.stack.probabilities(self._opinions)
