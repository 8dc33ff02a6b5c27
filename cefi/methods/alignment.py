"""What an alignment gives, and the layers that it can give.

An alignment is a function `(features, settings, channel, seed) -> Alignment`, where `features[k]`
is device k's `[N, D_k]` view of the shared set.
"""

from dataclasses import dataclass, field

from torch import Tensor, nn

from cefi.models.layers import Dropout
from cefi.models.training import Curve


@dataclass
class Alignment:
    """Each device's CE layer, which maps its features into the consensus space."""

    layers: list[nn.Module]
    curve: Curve = field(default_factory=list)


class ConsensusLayer(nn.Module):
    """The paper's CE layer: a projection, a residual branch, and layer normalisation."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.refine = nn.Sequential(nn.ReLU(), nn.Linear(width, width), Dropout(dropout))
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features)
        embedding: Tensor = self.norm(projected + self.refine(projected))
        return embedding
