"""What one device brings to a cooperation, and what it takes away.

Code that is handed one `Member` runs on that device. All else reaches it through the channel.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.core.settings import Settings
from cefi.methods import probes
from cefi.models.training import Curve


@dataclass
class TunableHead:
    """A head that was trained on the device, with the raw samples on which to tune a copy."""

    module: nn.Module
    own_inputs: Tensor
    shared_inputs: Tensor


@dataclass
class OwnData:
    """The device's labelled samples, for the parts that read them again."""

    features: Tensor
    labels: Tensor
    head: TunableHead | None = None


@dataclass
class Member:
    """Attributes:
    features: `[S, D]`, the device's view of the shared set.
    logits: `[S, C]`, its local model's answers on the shared set.
    class_counts: `[C]`, its private samples of each class.
    embeddings: `[S, E]`, the shared set in the consensus space, if there is one.
    tail: its local tail, if that can be trained further.
    in_distribution: idealised: the rows of the shared set whose classes the device holds.
    """

    features: Tensor
    logits: Tensor
    class_counts: Tensor
    embeddings: Tensor | None = None
    own_data: OwnData | None = None
    tail: nn.Module | None = None
    in_distribution: Tensor | None = None

    @property
    def own(self) -> OwnData:
        if self.own_data is None:
            raise CefiError("this method reads each device's labelled data; cefi_strict does not")
        return self.own_data

    @cached_property
    def scale(self) -> nn.Linear:
        """What the device's small classifiers put before their input."""
        return probes.scaling(self.own.features, self.features)


@dataclass
class Output:
    """A device's output layer. It reads the consensus embedding, or, pooled, its own features.

    `head` is the tuned copy of the device's head that gives those features, if there is one.
    """

    layer: nn.Module
    curve: Curve = field(default_factory=list)
    head: nn.Module | None = None


@dataclass(frozen=True)
class Teacher:
    """How a device scores the shared set, and the loss by which a layer learns such scores.

    `min_steps` adds epochs for a CO layer where the shared set is too small to give that many.
    """

    scores: Callable[[Member, Settings, int], Tensor]
    loss: Callable[[Tensor, Tensor, Settings], Tensor]
    min_steps: int = 300
