"""Alignment in one exchange: regularised generalised CCA (MAXVAR).

Each participant sends its whitened view of the shared set. The aggregator returns the directions on
which the views agree, and each regresses onto them. No N x N matrix is ever formed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cefi.methods.alignment import CONSENSUS, Aligner
from cefi.methods.common.robust_scaler import RobustScaled, robust_scaler
from cefi.methods.common.spec import GccaSettings
from cefi.methods.common.whitening import affine, principal
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


def whitener(features: Tensor, components: int, ridge: float) -> tuple[Tensor, Tensor]:
    """`mean` and `matrix` such that `(features - mean) @ matrix` is white, but for the ridge."""
    mean = features.double().mean(0).to(features.dtype)
    variances, directions = principal(features - mean, components)
    damped = variances + ridge * variances.mean()
    # What varies by no more than rounding error is constant.
    varies = variances > 1e-12 * mean.square().sum()
    return mean, directions * torch.where(varies, damped.rsqrt(), 0)


def consensus(views: Sequence[Tensor], settings: GccaSettings) -> Tensor:
    """The aggregator's target `[N, R]`: common directions, weighted by the agreement on them."""
    joined = torch.cat(list(views), dim=1)
    agreement, directions = principal(joined, settings.width)
    agreement = agreement.clamp(min=1e-12)
    weights = (agreement / agreement[0]) ** settings.power
    weights = weights / weights.square().mean().sqrt()
    return joined @ (directions * weights * agreement.rsqrt())


def _joined(first: nn.Module | None, last: nn.Linear) -> nn.Module:
    """The two, as one of the kinds of layer that can be stored."""
    if isinstance(first, RobustScaled):
        return first.around(_joined(first.inner, last))
    if isinstance(first, nn.Sequential):
        first[-1] = _joined(first[-1], last)
        return first
    if not isinstance(first, nn.Linear):
        return last
    merged = affine(torch.zeros_like(first.weight[0]), (last.weight @ first.weight).T)
    merged.bias.copy_(last(first.bias))
    return merged


class Gcca(Aligner):
    def fit(self, peers: Peers) -> None:
        views = [reply["whitened_features"] for reply in peers.ask_all("whiten").values()]
        peers.ask_all("regress", {"consensus": consensus(views, self.settings.gcca)})

    def preparation(self) -> nn.Module | None:
        """What the features pass through first."""
        return robust_scaler(self.node.shared_features, self.node.me.has_learnt_features)

    @operation
    def whiten(self, message: Message) -> Tensors:
        features, gcca = self.node.shared_features, self.settings.gcca
        self.first = self.preparation()
        features = self.first(features) if self.first else features
        mean, matrix = whitener(features, gcca.components, gcca.ridge)
        self.whitened = mean, matrix, (features - mean) @ matrix
        return {"whitened_features": self.whitened[2]}

    @operation
    def regress(self, message: Message) -> None:
        """Fits the CE layer by ridge regression, which is one product in whitened coordinates."""
        mean, matrix, view = self.whitened
        del self.whitened
        weights = view.T @ message["consensus"] / len(view)
        self.node.layers[CONSENSUS] = _joined(self.first, affine(mean, matrix @ weights))

    def messages(self) -> Exchanges:
        size, gcca = self.node.agreed.shared_size, self.settings.gcca
        view, target = (Shape((size, range(1, most + 1))) for most in (gcca.components, gcca.width))
        return {
            "whiten": Exchange(reply={"whitened_features": view}),
            "regress": Exchange({"consensus": target}),
        }
