"""What participants tell of their classes. It adds up, so a member can be subtracted again."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.methods.common.additive import class_names
from cefi.protocol.messages import Tensors, from_json
from cefi.protocol.method import union
from cefi.protocol.participant import Label


@dataclass(frozen=True)
class Pool:
    """The summed messages of some participants.

    Attributes:
        counts, holders: `[C]`: the samples of each class, and the participants that told of it.
        scores: `[S, C]`: count x density ratio, at each shared sample. They may be negative.
    """

    classes: list[Label]
    counts: Tensor
    holders: Tensor
    scores: Tensor

    @classmethod
    def of(cls, tensors: Tensors, size: int, processor: torch.device) -> Self:
        """Undoes `tensors`, for a shared set of `size` samples."""
        classes = class_names(tensors)
        counts = tensors.get("class_counts", torch.zeros(0))
        scores = tensors.get("scores", torch.zeros(size, 0))
        holders = tensors.get("holders", torch.ones_like(counts))
        if len(scores) != size:
            sizes = sorted([size, len(scores)])
            raise CefiError(f"the participants' shared sets differ in size: {sizes}")
        if len({len(classes), len(union([classes])), len(counts), scores.shape[1]}) > 1:
            raise CefiError("a participant's class names, counts and scores differ in number")
        return cls(classes, *(part.to(processor).double() for part in (counts, holders, scores)))

    def tensors(self) -> dict[str, Tensor]:
        """Gives it as a message, which may hold no empty tensor."""
        parts = {"class_counts": self.counts, "holders": self.holders, "scores": self.scores}
        return {"class_names": from_json(self.classes), **(parts if self.classes else {})}

    def over(self, classes: list[Label]) -> "Pool":
        """Widens it to these classes, with zeros for those that it lacks."""
        places = {str(label): place for place, label in enumerate(self.classes)}
        columns = [places.get(str(label), -1) for label in classes]
        parts = (self.counts, self.holders, self.scores)
        return Pool(classes, *(torch.nn.functional.pad(p, (0, 1))[..., columns] for p in parts))

    def plus(self, others: Sequence["Pool"], sign: int = 1) -> "Pool":
        classes = union([self.classes, *(other.classes for other in others)])
        total = self.over(classes)
        for other in (other.over(classes) for other in others):
            total.counts.add_(other.counts, alpha=sign)
            total.holders.add_(other.holders, alpha=sign)
            total.scores.add_(other.scores, alpha=sign)
        holders = total.holders.tolist()
        return total.over([label for label, held in zip(classes, holders, strict=True) if held > 0])

    def minus(self, other: "Pool") -> "Pool":
        return self.plus([other], -1)

    def digest(self, after: str = "") -> str:
        parts = (part.cpu().numpy().tobytes() for part in self.tensors().values())
        return hashlib.sha256(after.encode() + b"".join(parts)).hexdigest()[:32]
