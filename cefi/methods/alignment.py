"""Alignment: the part of a method that gives each participant a layer into one consensus space."""

from dataclasses import dataclass, field

from torch import Tensor, nn

from cefi.models.layers import Dropout
from cefi.models.training import Curve
from cefi.protocol.method import Part

CONSENSUS = "consensus"


class Aligner(Part):
    """Its fit leaves `node.layers[CONSENSUS]` with each participant."""


@dataclass
class Alignment:
    """What an alignment that is written as one function gives: each participant's CE layer."""

    layers: list[nn.Module]
    curve: Curve = field(default_factory=list)


class ConsensusLayer(nn.Module):
    """The paper's CE layer: a projection, a residual branch, and layer normalisation."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.refine = nn.Sequential(nn.ReLU(), nn.Linear(width, width), Dropout(dropout))
        self.norm, self.scale = nn.LayerNorm(width), 1 / (1 - dropout)

    def forward(self, features: Tensor, kept: Tensor | None = None) -> Tensor:
        """`kept` is a dropout mask that was drawn beforehand."""
        projected, (relu, linear, dropout) = self.project(features), self.refine
        branch = linear(relu(projected))
        branch = dropout(branch) if kept is None else branch * (kept * self.scale)
        embedding: Tensor = self.norm(projected + branch)
        return embedding
