"""What one participant knows, as tensors, and the teachers that score the shared set from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.methods.catalogue import Settings
from cefi.methods.common import probes
from cefi.protocol.node import Node


@dataclass
class OwnData:
    """The participant's labelled samples, with labels among the federation's classes."""

    features: Tensor
    labels: Tensor


@dataclass
class LocalTensors:
    """What one participant trains on.

    Attributes:
        features: `[S, D]`, the participant's view of the shared set.
        logits: `[S, C]`, its local model's answers on the shared set.
        class_counts: `[C]`, its private samples of each class.
        are_learnt: whether the features are a network's.
    """

    features: Tensor
    logits: Tensor
    class_counts: Tensor
    own_data: OwnData | None = None
    are_learnt: bool = True

    @classmethod
    def of(cls, node: Node, reads_records: bool) -> Self:
        if not reads_records:
            return cls(node.shared_features, node.shared_logits, node.class_counts)
        records = node.me.records()
        own = OwnData(node.me.features(records.inputs), node.columns[records.labels])
        # What is trained on must be what is counted.
        counts = own.labels.bincount(minlength=len(node.classes)).float()
        return cls(
            node.shared_features, node.shared_logits, counts, own, node.me.has_learnt_features
        )

    @property
    def own(self) -> OwnData:
        if self.own_data is None:
            raise CefiError("a teacher that reads labelled data must set `reads_records`")
        return self.own_data

    @cached_property
    def scale(self) -> nn.Module:
        """What the participant's small classifiers put before their input."""
        return probes.scaling(self.own.features, self.features, self.are_learnt)


@dataclass(frozen=True)
class Teacher:
    """How a participant scores the shared set, and the loss by which a layer learns such scores.

    `min_steps` adds epochs for a CO layer where the shared set is too small to give that many.
    """

    scores: Callable[[LocalTensors, Settings, int], Tensor]
    loss: Callable[[Tensor, Tensor, Settings], Tensor]
    min_steps: int = 300
    reads_records: bool = False
