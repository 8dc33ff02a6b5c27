"""FedTGP (arXiv 2401.03230): global prototypes, trained with a margin that adapts each round."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.methods.common import probes
from cefi.methods.common.discriminant import means
from cefi.methods.common.prototypes import Approaching
from cefi.methods.fed_tgp.spec import SPEC, FedTgpSettings
from cefi.models.layers import Perceptron


class TrainablePrototypes(nn.Module):
    """A vector for each class, and two layers that make prototypes of them all."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(classes, width))
        self.layers = Perceptron(width, width, width, dropout=0)

    def forward(self) -> Tensor:
        prototypes: Tensor = self.layers(self.vectors)
        return prototypes


class FedTgp(Approaching):
    Options = FedTgpSettings
    options: FedTgpSettings
    spec = SPEC

    @cached_property
    def trainable(self) -> TrainablePrototypes:
        node = self.node
        with seeded(node.seed, "prototypes"):
            return TrainablePrototypes(len(node.classes), self.options.width).to(node.processor)

    def prototypes(self, centres: Tensor, counts: Tensor, round_: int) -> Tensor:
        options, trainable = self.options, self.trainable
        held, labels = centres[counts > 0], counts.nonzero()[:, 1]
        margin = widest_gap(centres, counts).clamp(max=options.most_margin)
        handicaps = margin * one_hot(labels, len(self.node.classes))
        probes.train(
            trainable,
            lambda: cross_entropy(-(torch.cdist(held, trainable()) + handicaps), labels),
            options.prototype_steps,
            options.model_copy(update={"lr": options.prototype_lr}),
            derive(self.node.seed, "prototypes", round_),
            "the global prototypes",
        )
        return trainable.forward().detach()


def widest_gap(centres: Tensor, counts: Tensor) -> Tensor:
    """The greatest distance from a class to its nearest other. All its holders count alike."""
    holds = (counts > 0).float()
    classes = means(holds.sum(0), (holds[:, :, None] * centres).sum(0))[holds.sum(0) > 0]
    return torch.cdist(classes, classes).fill_diagonal_(torch.inf).amin(1).max()
