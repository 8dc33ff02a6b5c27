"""A device's cooperative layers, and their file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from cefi.adapters.layout import PLAIN, Layout
from cefi.core.errors import CefiError
from cefi.methods.catalogue import MethodRef, Settings
from cefi.methods.rules import FACTS
from cefi.models.checkpoints import flattened, grouped
from cefi.models.optimiser import State
from cefi.protocol.messages import Tensors
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import Label
from cefi.stored.migrations import RELEASES, upgraded
from cefi.stored.tensor_files import read_tensors, write_tensors


class LayersMetadata(BaseModel):
    """Attributes:
    fit: a digest of every device's layers, which all the devices of one fit have in common.
    position: the device's place in the federation that was fitted.
    feature_shape: of what the device's head gives for one sample.
    settings: those that the method has read, and the protections.
    columns: of the shared set, if that was a data frame.
    doubts: the device's warnings about the fit.
    leans: whether the shared set was so poor that its answers lean on its own model.
    """

    fit: str
    position: int
    name: str | None
    own_classes: list[str]
    classes: list[Label]
    feature_shape: tuple[int, ...]
    method: MethodRef
    settings: Settings = Settings()
    columns: list[str] | None = None
    doubts: list[str] = []
    leans: bool = False
    layout: Layout = PLAIN


@dataclass(eq=False)
class Layers:
    """Attributes:
    states: each of the method's layers by name, and its other tensors as `known`.
    releases: in a file, what the device had sent under an epsilon when it was saved.
    """

    metadata: LayersMetadata
    states: dict[str, State]
    releases: Tensors = field(default_factory=dict)

    def without(self, position: int) -> "Layers":
        """Less what the device has been told by the one at `position`."""
        told = {f"{kind}/{position}" for kind in FACTS}
        kept = {k: v for k, v in self.states.get(TENSORS, {}).items() if k not in told}
        return Layers(self.metadata, {**self.states, TENSORS: kept})

    def adapted_as(self, method: Method) -> "Layers":
        """With what `method` has learnt of the device's queries."""
        kept = self.states[TENSORS]
        learnt = {name: method.node.tensors[name] for name in method.adapts if name in kept}
        return Layers(self.metadata, {**self.states, TENSORS: kept | learnt}, self.releases)

    def save(self, path: Path) -> None:
        header = self.metadata.model_dump(mode="json")
        header["settings"] = self.metadata.settings.model_dump(mode="json", exclude_unset=True)
        write_tensors(path, header, flattened({**self.states, RELEASES: self.releases}))

    @classmethod
    def load(cls, path: Path) -> Self:
        header, tensors = read_tensors(path, "cooperative layers")
        try:
            header, tensors = upgraded(header, tensors)
            metadata = LayersMetadata.model_validate(header)
        except (ValueError, KeyError, TypeError) as error:
            raise CefiError(f"cannot read cooperative layers from {path}: {error}") from error
        states = grouped(tensors)
        releases = states.pop(RELEASES, {})
        return cls(metadata, states, releases)
