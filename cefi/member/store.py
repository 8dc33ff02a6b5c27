"""A member's stored fits, ready to answer. It follows the index, whichever process changes that."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import CPU, load_method
from cefi.core.errors import CefiError
from cefi.member.fits import FOLDER, INDEX, Fits, Stored, layers_file
from cefi.protocol.guard import Guard
from cefi.protocol.method import Method, union
from cefi.protocol.node import Host, Node
from cefi.stored.layers import Layers, LayersMetadata

log = logging.getLogger("cefi")


@dataclass
class Served:
    stored: Stored
    device: Device
    layers: Layers
    method: Method
    guard: Guard


class FitStore:
    """Attributes:
    devices: its models, the newest first. An older one goes on answering by its own fits.
    servable: the methods by which it answers.
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        device: Device,
        shared: Any,
        servable: Mapping[str, ResolvedMethod],
    ) -> None:
        self.folder, self.name, self.shared, self.servable = folder, name, shared, servable
        self.devices, self.lock = [device], threading.RLock()
        self._loaded: dict[Stored, Served | str] = {}
        self._version, self._fits = self._index_version(), Fits.read(folder)
        self._abouts = {fit: about for fit in self._fits.stored if (about := self._about(fit))}

    def _index_version(self) -> tuple[int, ...]:
        with suppress(OSError):
            found = (self.folder / FOLDER / INDEX).stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return ()

    def _about(self, fit: str) -> LayersMetadata | None:
        with suppress(CefiError):  # it is named when it is wanted
            layers = Layers.load(layers_file(self.folder, fit))
            self.devices[0].store.releases.take_up(layers.releases)
            return layers.metadata
        return None

    @property
    def fits(self) -> Fits:
        if (version := self._index_version()) != self._version:
            with self.lock:
                self._fits, self._version = Fits.read(self.folder), version
                kept = {_key(stored) for stored in self._fits.stored.values()}
                self._loaded = {key: one for key, one in self._loaded.items() if key in kept}
        return self._fits

    def change(self, how: Callable[[Fits], Fits]) -> None:
        Fits.change(self.folder, how)
        self._version = ()

    def served(self, fit: str) -> Served:
        if not (stored := self.fits.stored.get(fit)):
            has = f"the fit {live[:12]}" if (live := self.fits.live) else "no fit"
            raise CefiError(f"the fits differ: it has {has}, and not {fit[:12]}. Fit again.")
        if (found := self._loaded.get(key := _key(stored))) is None:
            with self.lock:
                found = self._loaded[key] = self._loaded.get(key) or self._load(stored)
        if isinstance(found, str):
            raise CefiError(found)
        return found

    @property
    def current(self) -> Served | None:
        """The live fit; or, if that cannot be served, the last before it that can."""
        for fit in reversed(self.fits.history):
            with suppress(CefiError):
                return self.served(fit)
        return None

    @property
    def problem(self) -> str | None:
        try:
            _ = self.fits.live and self.served(self.fits.live)
        except CefiError as error:
            current = self.current
            return f"{error} It answers {f'by {current.stored.fit[:12]}' if current else 'alone'}."
        return None

    @property
    def protections(self) -> list[LayersMetadata]:
        """Of the last fit that went live and can be read, whether it is served or not."""
        for fit in reversed(self.fits.history):
            if about := self._abouts.get(fit) or self._about(fit):
                return [about]
        return []

    def take_device(self, device: Device) -> None:
        self.devices[0].store.releases.take_up(device.store.releases.tensors())
        device.store.releases = self.devices[0].store.releases
        self.devices = [device, *(old for old in self.devices if old is not device)][:3]
        self._loaded = {k: one for k, one in self._loaded.items() if not isinstance(one, str)}

    def add(self, stored: Stored, layers: Layers) -> None:
        """Or replace, under a higher revision."""
        layers.save(layers_file(self.folder, stored.fit))
        self.change(lambda fits: fits.with_fit(stored))
        self._abouts = {f: a for f, a in self._abouts.items() if f in self.fits.stored}
        self._abouts[stored.fit] = layers.metadata
        self.served(stored.fit)

    def _load(self, stored: Stored) -> Served | str:
        """Or why it cannot be served. A retrained model must be able to start, and fit anew."""
        why = f"it was fitted by {stored.method}, which this member does not accept."
        for device in self.devices if stored.method in self.servable else ():
            try:
                return self._with(device.twin(), stored)
            except CefiError as error:
                why = f"{str(error).rstrip('.')}."
        log.warning("%s cannot serve the fit %s: %s", self.name, stored.fit[:12], why)
        return f"it cannot serve the fit {stored.fit[:12]}: {why}"

    def _with(self, device: Device, stored: Stored) -> Served:
        resolved = self.servable[stored.method]
        device.load(layers_file(self.folder, stored.fit))
        layers = device.layers
        assert layers
        resolved.check_answering(layers.metadata)
        me = DeviceParticipant(device, CPU, self.shared)
        method = load_method(
            Node(layers.metadata.position, me, stored.seed, Host(CPU)), layers, resolved
        )
        guard = method.guard(len(stored.members), stored.shared_size)
        return Served(stored, device, layers, method, guard)

    def alone(self, example: Any) -> Served:
        """Its own model, as a fit of one. `example` is some inputs."""
        device, resolved = self.devices[0], ResolvedMethod.of("solo", {})
        node = Node(0, DeviceParticipant(device, CPU, example), 0, Host(CPU))
        node.classes, node.fit = union([device.classes]), "alone"
        names = {"name": device.name, "own_classes": device.class_names, "classes": node.classes}
        about = LayersMetadata(
            fit=node.fit, position=0, feature_shape=(), method=resolved.ref, **names
        )
        method = resolved.at(node)
        stored = Stored(fit=node.fit, method="solo", members=(self.name,), shared_size=0, seed=0)
        return Served(stored, device, Layers(about, {}), method, method.guard(1, 0))


def _key(stored: Stored) -> Stored:
    """A verdict changes nothing in how it answers."""
    return stored.model_copy(update={"check": None})
