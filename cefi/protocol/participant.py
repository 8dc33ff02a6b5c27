"""What one participant brings: its model, its own labelled data, and its copy of the shared set."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.core.rows import digest_of_records
from cefi.core.settings import PrivacySettings
from cefi.protocol.messages import Tensors

Label = bool | int | str


@dataclass(frozen=True)
class Records:
    """A participant's own samples. `labels` `[N]` index its own `classes`."""

    inputs: Any
    labels: Tensor


class Participant(ABC):
    """Inputs may be of any type, so a method only hands them back to these functions.

    Attributes:
        classes: the names of its model's outputs.
        class_counts: its training samples of each of those.
        shared: the shared set, during a fit.
        modality: `image`, `series`, `vector` or `text`, where that is known.
        takes_half: whether its head trains in bfloat16.
        has_learnt_features: whether its head is known to be a network.
        has_public_head: whether its head is known to owe nothing to its private data.
        has_records: whether it can read its labelled data again.
        secret: for draws that nobody else may foresee. A node's generator follows the common seed.
        in_distribution: only in an idealised ablation: the shared rows whose classes it holds.
    """

    classes: list[Label]
    class_counts: Tensor
    shared: Any
    modality: str | None = None
    takes_half = False
    has_learnt_features = True
    has_public_head = False
    has_records = True
    secret: bytes
    in_distribution: Tensor

    def release(self, name: str, privacy: PrivacySettings, draw: Callable[[], Tensors]) -> Tensors:
        """A message that spends an epsilon. `name` must tell its method and settings apart."""
        return draw()

    def make_up(self, most: int) -> Tensors:
        """At most so many made-up samples that look like its own, for a fit with no shared set."""
        raise CefiError("this fit needs a shared set")

    def adopt(self, parts: Sequence[Tensors]) -> None:
        """Takes the samples that the members have made up as its shared set."""
        raise CefiError("this fit needs a shared set")

    @abstractmethod
    def digests(self, inputs: Any) -> Iterable[bytes]:
        """Of each raw sample."""

    def digest(self) -> bytes:
        """Of its labelled data, in any order, and of the shared set."""
        records = self.records()
        labels = [self.classes[column] for column in records.labels.tolist()]
        own = digest_of_records(self.digests(records.inputs), labels)
        return hashlib.sha256(own + b"".join(self.digests(self.shared))).digest()

    @abstractmethod
    def count(self, inputs: Any) -> int:
        """How many samples `inputs` are."""

    @abstractmethod
    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        """`[N, D]`, from its head, or from a tuned copy of that."""

    @abstractmethod
    def logits(self, inputs: Any) -> Tensor:
        """`[N, own classes]`, from its own model."""

    @abstractmethod
    def classify(self, features: Tensor) -> Tensor:
        """Its tail's logits for features `[N, D]`."""

    @abstractmethod
    def records(self) -> Records:
        """Its labelled data, or an error that says that it has none."""

    @abstractmethod
    def packed(self, inputs: Any) -> Tensor:
        """Raw samples as a tensor: to train a head on, or for a baseline to send."""

    @abstractmethod
    def unpacked(self, tensor: Tensor) -> Any:
        """Inputs, from what a peer has packed."""

    @property
    @abstractmethod
    def may_tune_head(self) -> bool:
        """Whether a method should train a copy of its head."""

    @abstractmethod
    def head_copy(self) -> nn.Module:
        """A copy of its head, which takes packed inputs."""

    @abstractmethod
    def tail_copy(self) -> nn.Module | None:
        """A copy of its tail, from features `[N, D]` to logits, if torch can train one."""
