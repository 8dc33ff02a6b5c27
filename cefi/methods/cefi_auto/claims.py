"""What members tell of their classes: a column of scores for each member and class."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.methods.common.additive import class_names
from cefi.protocol.messages import Tensors, from_json
from cefi.protocol.method import union
from cefi.protocol.participant import Label


@dataclass(frozen=True)
class Site:
    """One member. `from_model` says that its means are of shared samples, sorted by its model."""

    classes: list[Label]
    from_model: bool = False
    position: int = 0


@dataclass(frozen=True)
class Claims:
    """The class means of one member or of many, as scores of the shared set.

    Attributes:
        counts: `[M]`, the records of each site's each class, site after site.
        scores: `[S, M]`: the ratio of that class's density to the shared set's, less 1.
    """

    sites: list[Site]
    counts: Tensor
    scores: Tensor

    @classmethod
    def of(cls, tensors: Tensors, shared: Tensor) -> Self:
        """Undoes `tensors`, for the shared set whose view is `shared`."""
        counts = tensors.get("class_counts", shared.new_zeros(0))
        scores = tensors.get("scores", shared[:, :0])
        if len(scores) != len(shared):
            sizes = sorted([len(shared), len(scores)])
            raise CefiError(f"the participants' shared sets differ in size: {sizes}")
        names, sites, start = class_names(tensors), [], 0
        for size, from_model, position in tensors["sites"].tolist():
            sites.append(Site(names[start : start + size], bool(from_model), position))
            start += size
        distinct = sum(len(union([site.classes])) for site in sites)
        if len({len(names), start, distinct, len(counts), scores.shape[1]}) > 1:
            raise CefiError("a participant's class names, counts and scores differ in number")
        return cls(sites, counts.to(shared), scores.to(shared))

    def tensors(self) -> dict[str, Tensor]:
        """No message may hold an empty tensor."""
        names = from_json([label for site in self.sites for label in site.classes])
        sites = torch.tensor([[len(s.classes), s.from_model, s.position] for s in self.sites])
        numbers = {"class_counts": self.counts, "scores": self.scores}
        return {"class_names": names, "sites": sites, **(numbers if len(self.counts) else {})}

    def by_position(self) -> dict[int, "Claims"]:
        sizes = [len(site.classes) for site in self.sites]
        parts = zip(self.sites, self.counts.split(sizes), self.scores.split(sizes, 1), strict=True)
        return {site.position: Claims([site], counts, scores) for site, counts, scores in parts}

    def only(self, is_kept: Tensor) -> "Claims":
        """Of one site: some of its classes."""
        (site,) = self.sites
        classes = [c for c, kept in zip(site.classes, is_kept.tolist(), strict=True) if kept]
        counts, scores = self.counts[is_kept], self.scores[:, is_kept]
        return Claims([replace(site, classes=classes)], counts, scores)

    def digest(self) -> str:
        parts = (part.cpu().numpy().tobytes() for part in self.tensors().values())
        return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def joined(parts: Sequence[tuple[int, Claims]]) -> Claims:
    """From each site's position and claims."""
    if any(len(part.sites) != 1 for _, part in parts):
        raise CefiError("a participant must tell of its own classes, and of no others'")
    sites = [replace(part.sites[0], position=k) for k, part in parts]
    counts, scores = zip(*((part.counts, part.scores) for _, part in parts), strict=True)
    return Claims(sites, torch.cat(counts), torch.cat(scores, 1))
