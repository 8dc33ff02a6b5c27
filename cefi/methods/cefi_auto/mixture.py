"""A Gaussian for each site and class, all of one covariance, in the origin's own view.

So one linear layer says both which class a query is of, and which site's it looks like.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.methods.cefi_auto.claims import Claims
from cefi.methods.cefi_auto.own_rows import Moments
from cefi.methods.cefi_auto.view import Profile
from cefi.methods.common.additive import FEWEST_RECORDS
from cefi.methods.common.discriminant import means
from cefi.methods.common.whitening import affine
from cefi.methods.count_rules import on_one_scale
from cefi.protocol.participant import Label

FARTHEST = 30  # deviations of the shared set, to which a peer's mean is drawn in
MOST_INFLATION = 20  # of a left-out row's pull, which is unbounded where it alone spans a direction
MODELS_POWER = 10  # on softened scores, or the means that they give would lie close together


@dataclass(frozen=True)
class Components:
    """Those of the origin's own site, number 0, come first.

    Attributes:
        sites, classes: `[M]`, the numbers of each one's site and class.
        counts, weights: `[M]`, its records as they were claimed, and as they count.
        scores: `[S, M]`, as in `Claims`.
    """

    sites: Tensor
    classes: Tensor
    counts: Tensor
    weights: Tensor
    scores: Tensor
    from_model: Tensor

    @classmethod
    def of(cls, claims: Claims, classes: list[Label]) -> Self:
        places = {str(label): place for place, label in enumerate(classes)}
        rows = [
            (number, places[str(label)], site.from_model)
            for number, site in enumerate(claims.sites)
            for label in site.classes
        ]
        if not rows:
            raise CefiError(
                f"no member can tell of any class: that takes {FEWEST_RECORDS} records of one "
                "class, of different persons and no copies"
            )
        sites, columns, from_model = torch.tensor(rows, device=claims.counts.device).T
        table = claims.counts.new_zeros(len(claims.sites), len(classes), dtype=torch.float64)
        table[sites, columns] = claims.counts.double()
        table = torch.from_numpy(on_one_scale(table.cpu().numpy())).to(table)
        totals = table.sum(1)
        # No peer counts for more than the median member, whatever it claims.
        factors = (totals[totals > 0].median() / totals).clamp(max=1)
        factors[0] = 1
        weights = (table * factors[:, None])[sites, columns].float().clamp(min=1e-6)
        sizes = claims.scores.double().square().mean(0).sqrt()
        scores = claims.scores * (FARTHEST / sizes).clamp(max=1).float()
        return cls(sites, columns, claims.counts.clamp(min=1), weights, scores, from_model.bool())

    def by_class(self, values: Tensor) -> Tensor:
        """`[..., M]` to `[..., M]`: the sum over all the components of each one's class."""
        members = torch.eye(int(self.classes.max()) + 1).to(values)[self.classes]
        return values @ members @ members.T


class Mixture:
    """Estimates the Gaussians' means and their one covariance.

    Args:
        shared: `[S, D]`, the origin's view of the shared set.
        own: by the federation's classes. It is empty for an origin without data.
        noise: on a peer's means, in standard errors.
    """

    def __init__(
        self,
        parts: Components,
        shared: Tensor,
        own: Moments,
        profile: Profile,
        noise: float,
    ) -> None:
        self.parts, variances = parts, shared.var(0)
        self.evening = variances**profile.evening
        evened, is_own = shared * self.evening, parts.sites == 0

        shares = self._shares_of_shared_set()
        centres = parts.scores.T @ shared / len(shared)
        found = means(shares.sum(0), shares.T @ evened)
        centres = torch.where(parts.from_model[:, None], found, centres)
        counts, sums = shares.sum(0), shares.T @ evened
        within, self.records = torch.zeros_like(torch.diag(variances)), 0.0
        if own.counts.any():
            own_sums = own.sums[parts.classes[is_own]].float() * self.evening
            centres[is_own] = means(parts.counts[is_own], own_sums)
            counts[is_own] += parts.counts[is_own]
            sums[is_own] += own_sums
            within = own.scatter.float() * self.evening * self.evening[:, None]
            self.records = parts.counts[is_own].sum().item()
        residuals = evened - shares @ means(parts.by_class(counts), parts.by_class(sums.T).T)
        self.records += profile.shared_weight * len(shared)
        covariance = (within + profile.shared_weight * residuals.T @ residuals) / self.records
        ridge = (profile.shrinkage * covariance.diag().mean()).clamp(min=1e-9)
        shrunk = covariance.double() + ridge * torch.eye(len(covariance)).to(ridge)
        self.precision = torch.linalg.inv(shrunk).float()

        # James and Stein's estimate: a small site's mean is mostly error, and gives way.
        class_weights = parts.by_class(parts.weights)
        pooled = means(class_weights, parts.by_class(centres.T * parts.weights).T)
        gaps = centres - pooled
        added = noise**2 * (self.precision.diag() * evened.var(0) * variances).sum()
        errors = ((self.precision * covariance).sum() + added * ~is_own) / parts.counts
        errors = errors * (1 - parts.weights / class_weights) * ~parts.from_model
        lengths = (gaps @ self.precision * gaps).sum(1).clamp(min=1e-9)
        self.kept = (1 - errors / lengths).clamp(min=0)
        self.told, self.centres = centres, pooled + self.kept[:, None] * gaps

    def _shares_of_shared_set(self) -> Tensor:
        """`[S, M]`: how much each shared sample looks like each component."""
        parts = self.parts
        priors = parts.weights / parts.weights.sum()
        # A class's share bounds its scores, unless it lies outside the shared set.
        inside = (1 / priors / parts.scores.square().mean(0)).clamp(max=1)
        posteriors = priors * (1 + inside * parts.scores)
        power = max(len(parts.classes.unique()), MODELS_POWER if parts.from_model.any() else 1)
        sharpened = power * parts.by_class(posteriors)
        within_class = posteriors.clamp(min=1e-9) / parts.by_class(posteriors.clamp(min=1e-9))
        return (sharpened + within_class.log()).softmax(1)

    def layer(self, temperature: float) -> nn.Linear:
        """From the view to each component's log posterior, but for a constant."""
        weights = self.centres @ self.precision / temperature
        layer = affine(torch.zeros_like(self.evening), (weights * self.evening).T)
        layer.bias.copy_(self.parts.weights.log() - (weights * self.centres).sum(1) / 2)
        return layer

    def left_out(
        self, view: Tensor, labels: Tensor, are_fitted: Tensor, as_told: bool = False
    ) -> Tensor:
        """Gives `[N, M]` log-likelihoods of own rows, each as if it had been left out of the fit.

        A record draws its own mean and the covariance to itself, and so looks too much at home.
        This undoes both to first order, by Sherman and Morrison, up to a constant in each row.

        Args:
            are_fitted: `[N]`, whether a row is among the own moments.
            as_told: whether the means are those that were sent, and not drawn to their class's.
        """
        parts, centres = self.parts, self.told if as_told else self.centres
        is_its = (parts.classes == labels[:, None]) & (parts.sites == 0) & are_fitted[:, None]
        rows, weights = view * self.evening, centres @ self.precision
        logits: Tensor = rows @ weights.T - (weights * centres).sum(1) / 2
        residuals = (rows - is_its.float() @ self.told) * are_fitted[:, None]
        pulls = residuals @ self.precision
        leverages = (pulls * residuals).sum(1, keepdim=True)
        inflation = 1 / (1 - leverages / self.records).clamp(min=1 / MOST_INFLATION)
        along = (pulls * rows).sum(1, keepdim=True) - pulls @ centres.T
        logits -= inflation * along.square() / (2 * self.records)
        shares = is_its.float()
        if not as_told:  # it then moves every site's mean of its class, through their common one
            of_class = parts.by_class(shares * parts.weights) / parts.by_class(parts.weights)
            shares = shares * self.kept + of_class * (1 - self.kept)
        others = (is_its.float() @ parts.counts - 1).clamp(min=1)[:, None]
        logits -= shares * along * inflation / others
        return logits
