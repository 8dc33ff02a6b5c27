"""Alignment in one exchange: regularised generalised CCA (MAXVAR).

Each participant sends its whitened view of the shared set. The aggregator returns the directions on
which the views agree, and each regresses onto them. No N x N matrix is ever formed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cefi.core.draws import Discarding, seeded
from cefi.core.settings import GccaSettings
from cefi.methods.alignment import CONSENSUS, Aligner
from cefi.methods.taming import taming
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers

EXACT_UP_TO = 2560  # columns; wider problems take a randomised SVD, linear in the width
NEGLIGIBLE = 1e-6  # of the largest eigenvalue


def principal(centred: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The leading variances `[R]` and directions `[D, R]`, without the negligible ones."""
    rows, columns = centred.shape
    if columns > EXACT_UP_TO and min(rows, columns) > 2 * most:
        with seeded(0, "principal"):
            _, singular, directions = torch.svd_lowrank(centred, q=2 * most, niter=4)
        variances = singular.square() / rows
    elif columns > rows:
        _, singular, transposed = torch.linalg.svd(centred, full_matrices=False)
        variances, directions = singular.square() / rows, transposed.T
    else:
        variances, directions = torch.linalg.eigh((centred.T @ centred).double() / rows)
        variances, directions = variances.flip(0), directions.flip(1)
    # One direction is always kept, so that a constant view still has a width.
    kept = max(1, int((variances[:most] > NEGLIGIBLE * variances[0]).sum()))
    return variances[:kept].clamp(min=0).to(centred.dtype), directions[:, :kept].to(centred.dtype)


def column_scale(mean: Tensor, variance: Tensor, damping: float = 0.1) -> Tensor:
    """Factors that even out the columns. Damping keeps small ones small; constant ones get 0."""
    varies = variance > 1e-12 * mean.square()
    return torch.where(varies, (variance + damping * variance.mean()).rsqrt(), 0)


def whitener(features: Tensor, components: int, ridge: float) -> tuple[Tensor, Tensor]:
    """`mean` and `matrix` such that `(features - mean) @ matrix` is white, but for the ridge."""
    mean = features.double().mean(0).to(features.dtype)
    variances, directions = principal(features - mean, components)
    damped = variances + ridge * variances.mean()
    # What varies by no more than rounding error is constant.
    varies = variances > 1e-12 * mean.square().sum()
    return mean, directions * torch.where(varies, damped.rsqrt(), 0)


def affine(mean: Tensor, matrix: Tensor) -> nn.Linear:
    """The fixed layer `(x - mean) @ matrix`."""
    with Discarding():
        layer = nn.Linear(matrix.shape[0], matrix.shape[1]).to(matrix)
    layer.load_state_dict({"weight": matrix.T, "bias": -mean @ matrix})
    return layer.requires_grad_(False)


def consensus(views: Sequence[Tensor], settings: GccaSettings) -> Tensor:
    """The aggregator's target `[N, R]`: common directions, weighted by the agreement on them."""
    joined = torch.cat(list(views), dim=1)
    agreement, directions = principal(joined, settings.width)
    agreement = agreement.clamp(min=1e-12)
    weights = (agreement / agreement[0]) ** settings.power
    weights = weights / weights.square().mean().sqrt()
    return joined @ (directions * weights * agreement.rsqrt())


class Gcca(Aligner):
    def fit(self, peers: Peers) -> None:
        views = [reply["whitened_features"] for reply in peers.ask_all("whiten").values()]
        peers.ask_all("regress", {"consensus": consensus(views, self.settings.gcca)})

    @operation
    def whiten(self, message: Message) -> Tensors:
        features, gcca = self.node.shared_features, self.settings.gcca
        self.tame = taming(features, self.node.me.has_learnt_features)
        features = self.tame(features) if self.tame else features
        mean, matrix = whitener(features, gcca.components, gcca.ridge)
        self.whitened = mean, matrix, (features - mean) @ matrix
        return {"whitened_features": self.whitened[2]}

    @operation
    def regress(self, message: Message) -> None:
        """In whitened coordinates, ridge regression is one product."""
        mean, matrix, view = self.whitened
        del self.whitened
        weights = view.T @ message["consensus"] / len(view)
        layer = affine(mean, matrix @ weights)
        self.node.layers[CONSENSUS] = self.tame.around(layer) if self.tame else layer
