"""What one participant brings: its model, its own labelled data, and its copy of the shared set."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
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


@dataclass(frozen=True)
class Unseen:
    """Labelled rows of the participant's site, with answers of a model that never trained on them.

    Attributes:
        labels: `[N]`, which index its own `classes`.
        logits: `[N, own classes]`.
        are_records: whether these are its `records()`, in their order, each answered by a refit
            without it. Otherwise the user has held them out, and no message is made from them.
    """

    inputs: Any
    labels: Tensor
    logits: Tensor
    are_records: bool


@dataclass(frozen=True)
class MessageForm:
    """What shapes a message under an epsilon, beside the records and the shared set.

    Attributes:
        kind: a name for what is sent, which stays when the method's code is moved or renamed.
        shaping: the names of those of the method's `options` that change the message.
    """

    kind: str
    options: dict[str, Any]
    shaping: tuple[str, ...] = ()


@dataclass(frozen=True)
class StandIns:
    """Made-up records, which tell no more of the real ones than a member's made-up rows do.

    Attributes:
        features: `[N, D]`. N is 0 if it may tell nothing.
        labels: `[N]`, which index its own classes.
        counts: `[own classes]`, the real records that they stand for.
    """

    features: Tensor
    labels: Tensor
    counts: Tensor


class Participant(ABC):
    """A member's model and data, as a method reaches them.

    Inputs may be of any type, so a method only hands them back to these functions.

    Attributes:
        classes: the names of its model's outputs.
        class_counts: its training samples of each of those.
        shared: the shared set, during a fit.
        modality: `image`, `series`, `vector` or `text`, where that is known.
        takes_half: whether its head trains in bfloat16.
        has_learnt_features: whether its head is known to be a network.
        has_public_head: whether its head is known to owe nothing to its private data.
        has_model: False for a member of rows alone. Its logits are then its classes' rates.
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
    has_model = True
    has_records = True
    secret: bytes
    in_distribution: Tensor

    @property
    def score_columns(self) -> int:
        """How many of its features, at their end, are its own model's scores."""
        return 0

    def release(
        self, form: MessageForm, privacy: PrivacySettings, draw: Callable[[], Tensors]
    ) -> Tensors:
        """Gives a message that spends an epsilon: the one that was sent before, or a new `draw`."""
        return draw()

    def disclose(self, records: bytes, release: bytes) -> None:
        """Counts a noisy message that no epsilon covers, and refuses one too many.

        Args:
            records: a digest of the records that it is made from. Each digest has its own count.
            release: a digest of all that shapes its noise. The same one again is not counted.
        """
        return  # a simulation fits once

    def unseen(self) -> Unseen | None:
        """Gives rows on which its own model can be judged fairly, if it has any."""
        return None

    def view_of_records(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the features and the logits of the records at these places."""
        features = self.features(self.records().inputs)[rows]
        return features, self.classify(features)

    def is_blank(self, inputs: Any) -> Tensor:
        """Gives `[N]`, True for a sample in which every value is missing."""
        return torch.zeros(self.count(inputs), dtype=torch.bool)

    def are_many_persons(self, rows: Tensor) -> bool:
        """Says whether the records at these places are of enough persons, as far as it can tell."""
        return True

    def match_units(self, may_convert: bool) -> None:
        """Warns of columns that the shared set has in other units, and reads them in its own."""
        return

    def make_up(self, most: int, noise: float) -> Tensors:
        """Gives at most so many made-up rows like its own, for a fit with no shared set."""
        raise CefiError("this fit needs a shared set")

    def stand_ins(self) -> StandIns | None:
        """Gives what its message must come from if the shared set is made up, and else None."""
        return None

    def adopt(self, parts: Sequence[Tensors]) -> None:
        """Takes the samples that the members have made up as its shared set."""
        raise CefiError("this fit needs a shared set")

    @abstractmethod
    def digests(self, inputs: Any) -> Iterable[bytes]:
        """Gives a digest of each raw sample."""

    def digest_of_records(self) -> bytes:
        """Gives a digest of its labelled data, which does not depend on their order."""
        records = self.records()
        labels = [self.classes[column] for column in records.labels.tolist()]
        return digest_of_records(self.digests(records.inputs), labels)

    def digest(self) -> bytes:
        """Gives a digest of its labelled data, in any order, and of the shared set."""
        shared = b"".join(self.digests(self.shared))
        return hashlib.sha256(self.digest_of_records() + shared).digest()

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
        """Gives its tail's logits for features `[N, D]`."""

    @abstractmethod
    def records(self) -> Records:
        """Gives its labelled data, or raises an error that says that it has none."""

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
