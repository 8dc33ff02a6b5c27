"""The one owner of a device's layers and of its record of releases, and their file."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor, nn

from cefi.adapters.fingerprint import Fingerprint
from cefi.adapters.model import AdaptedModel
from cefi.core.errors import CefiError, CefiWarning
from cefi.protocol.node import TENSORS
from cefi.stored.layers import Layers, LayersMetadata
from cefi.stored.releases import Releases
from cefi.stored.tensor_files import holds_tensors


class Holder:
    """Stands for a federation, which keeps to its layers even if another fits the same devices."""


class DeviceStore:
    """Keeps a device's `latest` layers, and any earlier ones for as long as they have a holder."""

    def __init__(self, releases: Releases) -> None:
        self.releases = releases
        self.latest: Layers | None = None
        self._held = WeakKeyDictionary[Holder, Layers]()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": dict(self._held)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _held=WeakKeyDictionary(state["_held"]))

    def layers_for(self, holder: Holder) -> Layers | None:
        return self._held.get(holder, self.latest)

    def is_held_by(self, holder: Holder) -> bool:
        return holder in self._held

    def hold(self, holder: Holder, layers: Layers) -> None:
        self._held[holder] = layers

    def let_go(self, holder: Holder) -> None:
        self._held.pop(holder, None)

    def add(self, holder: Holder, layers: Layers) -> None:
        """Takes the layers of a new fit."""
        self._held[holder] = self.latest = layers

    def revise(self, holder: Holder, layers: Layers) -> None:
        """Replaces the holder's layers by a changed form of them. A later fit's stay the latest."""
        if self.latest is self.layers_for(holder):
            self.latest = layers
        self._held[holder] = layers

    def save(self, path: Path, model: AdaptedModel, budget: float | None) -> None:
        """Writes the latest layers. What an earlier file there has spent is added, and not lost."""
        if not self.latest:
            raise CefiError(f"{model} has no cooperative layers yet; fit a Federation first")
        if holds_tensors(path):
            earlier = Layers.load(path)
            if not _may_replace(self.latest.metadata, earlier.metadata):
                raise CefiError(
                    f"{path} holds the layers of {_owner(earlier)}, and not of {model}, so it is "
                    "kept. Name another file."
                )
            self._add_spending(earlier, model, budget)
        replace(self.latest, releases=self.releases.tensors()).save(path)

    def _add_spending(self, earlier: Layers, model: AdaptedModel, budget: float | None) -> None:
        before = self.releases.spent[0]
        self.releases.take_up(earlier.releases, with_secret=False)
        if (spent := self.releases.spent[0]) > max(before, budget or 0):
            warnings.warn(
                f"with what this file records, {model} has now spent epsilon {spent:g}. Load the "
                "file before a fit, so that the budget is checked in time.",
                CefiWarning,
                stacklevel=4,
            )

    def load(self, path: Path, model: AdaptedModel) -> None:
        """Reads layers. What they record as spent counts, even if they no longer fit the model."""
        layers = Layers.load(path)
        about = layers.metadata
        if _is_of(about, model.name, model.class_names):
            self.releases.take_up(layers.releases, with_secret=False)
        if about.own_classes != model.class_names or about.name != model.name:
            raise CefiError(f"{path} holds the layers of {_owner(layers)}, not of {model}")
        if self.latest and self.latest.metadata != about:
            raise CefiError(f"{path} is from a different fit or device than the layers of {model}")
        try:
            check_model(model, layers)
        except CefiError:
            if not model.split_as_earlier(lambda: check_model(model, layers)):
                raise
        self.releases.take_up(layers.releases)
        self.latest = layers


def check_model(model: AdaptedModel, layers: Layers) -> None:
    """Refuses any model but the one that the layers were fitted to."""
    if "head" in layers.states:
        _check_tuned(model, layers.states["head"])
    if fingerprint := Fingerprint.of(layers.states.get(TENSORS, {})):
        fingerprint.check(model)


def _check_tuned(model: AdaptedModel, state: Mapping[str, Tensor]) -> None:
    if not isinstance(model.head, nn.Module):
        raise CefiError("these layers hold a tuned head, so the head must be a torch module")
    ours, theirs = ({k: v.shape for k, v in s.items()} for s in (model.head.state_dict(), state))
    if ours != theirs:
        raise CefiError(f"these layers hold a tuned copy of another head than that of {model}")


def _is_of(about: LayersMetadata, name: str | None, classes: list[str]) -> bool:
    """Says whose layers these are: by the device's name, or without one by its classes."""
    return about.name == name and (name is not None or about.own_classes == classes)


def _may_replace(new: LayersMetadata, old: LayersMetadata) -> bool:
    is_a_peer = new.fit == old.fit and new.position != old.position and new.name is None
    return _is_of(old, new.name, new.own_classes) and not is_a_peer


def _owner(layers: Layers) -> str:
    return f"device {layers.metadata.name!r} with classes {layers.metadata.own_classes}"
