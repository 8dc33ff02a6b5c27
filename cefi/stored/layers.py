"""A device's cooperative layers, and their file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from cefi.adapters.layout import PLAIN, Layout
from cefi.core.errors import CefiError
from cefi.core.storage import writing
from cefi.methods.catalogue import MethodRef, Settings
from cefi.methods.rules import FACTS
from cefi.models.checkpoints import flattened, grouped
from cefi.models.optimiser import State
from cefi.protocol.abilities import Adapting
from cefi.protocol.messages import Tensors
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import Label
from cefi.stored.migrations import RELEASES, upgraded
from cefi.stored.tensor_files import as_bytes, place_of, read_tensors


class LayersMetadata(BaseModel):
    """What a device's layers were fitted to, and how.

    Attributes:
        fit: a digest of every device's layers, which all the devices of one fit have in common.
        position: the device's place in the federation that was fitted.
        feature_shape: of what the device's head gives for one sample.
        settings: those that the method has read, and the protections.
        columns: of the shared set, if that was a data frame.
        doubts: the device's warnings about the fit.
        records: a digest of the labelled data that its message was made from, if it had any.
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
    records: str | None = None
    layout: Layout = PLAIN


@dataclass(eq=False)
class Layers:
    """All that a device keeps of one fit.

    Attributes:
        states: each of the method's layers by name, and its other tensors as `known`.
        releases: in a file, what the device had sent under an epsilon when it was saved.
    """

    metadata: LayersMetadata
    states: dict[str, State]
    releases: Tensors = field(default_factory=dict)

    def without(self, position: int) -> "Layers":
        """Gives these layers, less what the device has been told by the one at `position`."""
        told = {f"{kind}/{position}" for kind in FACTS}
        kept = {k: v for k, v in self.states.get(TENSORS, {}).items() if k not in told}
        return Layers(self.metadata, {**self.states, TENSORS: kept})

    def adapted_as(self, method: Method) -> "Layers":
        """Gives these layers, with what `method` has learnt of the device's queries."""
        kept, names = self.states[TENSORS], method.adapts if isinstance(method, Adapting) else ()
        learnt = {name: method.node.tensors[name] for name in names if name in kept}
        return Layers(self.metadata, {**self.states, TENSORS: kept | learnt}, self.releases)

    def to_bytes(self) -> bytes:
        header = self.metadata.model_dump(mode="json")
        header["settings"] = self.metadata.settings.model_dump(mode="json", exclude_unset=True)
        return as_bytes(header, flattened({**self.states, RELEASES: self.releases}))

    def save(self, path: Path) -> None:
        with writing(path, is_private=True) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, source: Path | bytes) -> Self:
        header, tensors = read_tensors(source, "cooperative layers")
        try:
            return cls.of_any_format(header, tensors)
        except (ValueError, KeyError, TypeError) as error:
            place = place_of(source)
            raise CefiError(f"cannot read cooperative layers from {place}: {error}") from error

    @classmethod
    def of_any_format(cls, header: dict[str, Any], tensors: Tensors) -> Self:
        header, tensors = upgraded(header, dict(tensors))
        states = grouped(tensors)
        releases = states.pop(RELEASES, {})
        return cls(LayersMetadata.model_validate(header), states, releases)
