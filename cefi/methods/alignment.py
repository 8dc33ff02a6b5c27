"""Alignment: the part of a method that gives each participant a layer into one consensus space."""

from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.methods.catalogue import Settings
from cefi.models.layers import Dropout
from cefi.protocol.method import Part
from cefi.protocol.node import Node

CONSENSUS = "consensus"


class Aligner(Part):
    """A part whose fit leaves the layer `CONSENSUS` with each participant."""


def aligner(path: str, node: Node, settings: Settings) -> Aligner:
    found = resolve(path)
    if not (isinstance(found, type) and issubclass(found, Aligner)):
        raise CefiError(
            f"{path} is no built-in alignment. Write your own as a subclass of cefi.Method; "
            "docs/extending.md shows how."
        )
    return found(node, settings)


class ConsensusLayer(nn.Module):
    """The paper's CE layer: a projection, a residual branch, and layer normalisation."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.refine = nn.Sequential(nn.ReLU(), nn.Linear(width, width), Dropout(dropout))
        self.norm, self.scale = nn.LayerNorm(width), 1 / (1 - dropout)

    def forward(self, features: Tensor, kept: Tensor | None = None) -> Tensor:
        """Embeds features. `kept` is a dropout mask that was drawn beforehand."""
        projected, (relu, linear, dropout) = self.project(features), self.refine
        branch = linear(relu(projected))
        branch = dropout(branch) if kept is None else branch * (kept * self.scale)
        embedding: Tensor = self.norm(projected + branch)
        return embedding
