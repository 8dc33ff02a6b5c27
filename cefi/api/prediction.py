"""What a query gives back."""

from dataclasses import dataclass, field

from cefi.core.storage import Array
from cefi.protocol.participant import Label


@dataclass(frozen=True)
class Prediction:
    """Attributes:
    labels: `[N]` class names.
    scores: `[N, C]`, what the rule made of the answers; the highest wins.
    device_scores: `[K, N, C]`, the logits of the devices that answered.
    devices: their positions in the federation. A pooled method's origin answers alone.
    classes: the names of the `C` columns.
    bytes_sent: over all these queries, in both directions.
    missing: the positions of those who were asked and did not answer.
    """

    labels: Array
    scores: Array
    device_scores: Array
    devices: list[int]
    classes: list[Label]
    bytes_sent: int
    missing: list[int] = field(default_factory=list)
