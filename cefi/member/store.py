"""A member's stored fits, ready to answer. It follows the index, whichever process changes that."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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

ALONE = "alone"  # stands for the name of a fit, while there is none
log = logging.getLogger("cefi")


@dataclass
class Served:
    """A stored fit that has been loaded, with the device whose model it was fitted to."""

    stored: Stored
    device: Device
    layers: Layers
    method: Method
    guard: Guard

    @property
    def classes(self) -> list[str]:
        return [str(label) for label in self.layers.metadata.classes]

    @cached_property
    def has_its_records(self) -> bool:
        """False if the device's labelled rows are known to have changed since this fit."""
        me = self.method.node.me
        assert isinstance(me, DeviceParticipant)
        return self.layers.metadata.records in (None, me.records_mark())


class FitStore:
    """Loads a member's fits as they are needed, and stores new ones.

    Attributes:
        devices: its models, the newest first. An older one goes on answering by its own fits.
        servable: the methods by which it answers.
        made_up: by fit, the rows that stood for a shared set. Only the newest are kept, in memory.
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
        self.made_up: dict[str, Any] = {}
        self._loaded: dict[tuple[str, int], Served | str] = {}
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
            self.devices[0].store.releases.take_up(layers.releases, with_secret=False)
            return layers.metadata
        return None

    @property
    def fits(self) -> Fits:
        """The index as it stands now. An operator's decisions are logged as they appear in it."""
        if (version := self._index_version()) != self._version:
            with self.lock:
                known = self._fits.decisions
                self._fits, self._version = Fits.read(self.folder), version
                for decision in self._fits.decisions:
                    if decision not in known:
                        log.warning("%s follows its operator's %s", self.name, decision)
                kept = {_key(stored) for stored in self._fits.stored.values()}
                self._loaded = {key: one for key, one in self._loaded.items() if key in kept}
        return self._fits

    def change(self, how: Callable[[Fits], Fits]) -> Fits:
        Fits.change(self.folder, how)
        self._version = ()
        return self.fits

    def served(self, fit: str) -> Served:
        """Gives a stored fit, ready to answer, or raises why it cannot."""
        if not (stored := self.fits.stored.get(fit)):
            has = f"the fit {live[:12]}" if (live := self.fits.live) else "no fit"
            raise CefiError(f"the fits differ: it has {has}, and not {fit[:12]}. Fit again.")
        key = _key(stored)
        if (found := self._loaded.get(key)) is None:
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
        """Why the live fit cannot be served, if it cannot."""
        try:
            if live := self.fits.live:
                self.served(live)
        except CefiError as error:
            current = self.current
            return f"{error} It answers {f'by {current.stored.fit[:12]}' if current else 'alone'}."
        return None

    @property
    def protections(self) -> list[LayersMetadata]:
        """The fit whose protections the next one inherits, if any can be read.

        That is the last that went live, whether it is served or not. But the newest comes first if
        it is under an epsilon, so that the member's checks have no say in what it agrees to.
        """
        fits = self.fits
        newest = self._last_readable(list(fits.stored))
        if newest and newest.settings.privacy.epsilon:
            return [newest]
        live = self._last_readable(fits.history)
        return [live] if live else []

    def _last_readable(self, fits: Sequence[str]) -> LayersMetadata | None:
        for fit in reversed(fits):
            if about := self._abouts.get(fit) or self._about(fit):
                return about
        return None

    def take_device(self, device: Device) -> None:
        """Makes a retrained model the one for new fits. It takes over the secret and the record."""
        releases = self.devices[0].store.releases
        releases.take_up(device.store.releases.tensors(), with_secret=False)
        device.store.releases = releases
        self.devices = [device, *(old for old in self.devices if old is not device)][:3]
        self._loaded = {k: one for k, one in self._loaded.items() if not isinstance(one, str)}

    def add(self, stored: Stored, layers: Layers) -> None:
        """Stores a fit's layers and lists it. A higher revision of a fit replaces the earlier."""
        self._write(stored, layers)
        self.served(stored.fit)

    def add_failed(self, stored: Stored, resolved: ResolvedMethod) -> None:
        """Lists a fit that could not be finished here, so that peers see it like any other."""
        self._write(stored, self._no_layers(stored.fit, resolved))

    def _write(self, stored: Stored, layers: Layers) -> None:
        layers.save(layers_file(self.folder, stored.fit))
        self.change(lambda fits: fits.with_fit(stored))
        self._abouts = {f: a for f, a in self._abouts.items() if f in self.fits.stored}
        self._abouts[stored.fit] = layers.metadata

    def _load(self, stored: Stored) -> Served | str:
        """Loads a fit with the newest model that it was fitted to, or gives why it cannot.

        It raises nothing, since a retrained model must be able to start, and fit anew.
        """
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
        if not layers.states:
            raise CefiError("it failed here, and the member's log says why")
        resolved.check_answering(layers.metadata)
        me = DeviceParticipant(device, CPU, self.shared)
        method = load_method(
            Node(layers.metadata.position, me, stored.seed, Host(CPU)), layers, resolved
        )
        guard = method.guard(len(stored.members), stored.shared_size)
        return Served(stored, device, layers, method, guard)

    def alone(self, example: Any) -> Served:
        """Gives its own model as a fit of one. `example` is some inputs."""
        device, resolved = self.devices[0], ResolvedMethod.of("solo", {})
        if not device.classes:
            raise CefiError(f"{self.name} has no fit yet, and no model or labels to answer by")
        node = Node(0, DeviceParticipant(device, CPU, example), 0, Host(CPU))
        layers = self._no_layers(ALONE, resolved)
        node.classes, node.fit = layers.metadata.classes, ALONE
        method = resolved.at(node)
        stored = Stored(fit=ALONE, method="solo", members=(self.name,), shared_size=0, seed=0)
        return Served(stored, device, layers, method, method.guard(1, 0))

    def _no_layers(self, fit: str, resolved: ResolvedMethod) -> Layers:
        device = self.devices[0]
        about = LayersMetadata(
            fit=fit,
            position=0,
            name=device.name,
            own_classes=device.class_names,
            classes=union([device.classes]),
            feature_shape=(),
            method=resolved.ref,
            settings=resolved.settings,
        )
        return Layers(about, {})


def _key(stored: Stored) -> tuple[str, int]:
    """What decides how a fit answers. Its check does not."""
    return stored.fit, stored.revision
