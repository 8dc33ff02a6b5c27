"""Devices that answer together."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import pandas as pd
import torch

from cefi.adapters import batches
from cefi.answering.class_mix import ClassMix
from cefi.answering.prediction import Prediction as Prediction
from cefi.api import joining
from cefi.api.audit import Audit, attacks_by_name, audit
from cefi.api.classifier import Classifier
from cefi.api.device import Device
from cefi.api.origin import Origin
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import MethodArgument, ResolvedMethod, lapsing
from cefi.api.serving import keep, serve
from cefi.core.draws import SEEDING
from cefi.core.errors import CefiError, CefiWarning, unknown
from cefi.core.hardware import check_card
from cefi.core.progress import showing
from cefi.core.replay import computing_on
from cefi.methods.catalogue import Settings
from cefi.privacy.reconstruction import Attack
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method, union
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Wrap
from cefi.scoring.evaluation import Evaluation
from cefi.stored.device_store import Holder, check_model
from cefi.stored.layers import Layers, LayersMetadata
from cefi.stored.releases import Releases

Who = int | str | Device


class Federation:
    """Fits the cooperation of `devices`, or goes on with the layers that they have loaded.

    Args:
        method: a built-in name, a mapping of a method's parts, or a subclass of `cefi.Method`.
            By default a fit is by `cefi_auto`, or by the method of the devices' layers, if no
            query leaves under that.
        settings: changes to the defaults, as in a suite: `{"co": {"epochs": 40}}`. The options of
            your own class go here too: `{"anchors": 64}`.
        compute_on: where the cooperative layers are trained; by default CUDA, if present.
        cuda_graphs: whether training steps on a GPU are replayed as CUDA graphs.
        wrap: takes the transport and gives it back in a `cefi.Wrapper`, which sees every message.
        progress: whether a long fit shows progress bars. By default it does on a terminal.
    """

    def __init__(
        self,
        devices: Iterable[Device],
        method: MethodArgument | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        compute_on: str | torch.device | None = None,
        cuda_graphs: bool = True,
        wrap: Wrap | None = None,
        progress: bool | None = None,
    ) -> None:
        self.devices, self.seed, self.progress = _distinct(list(devices)), seed, progress
        self._asked = self.resolved = ResolvedMethod.of(method, settings or {})
        self.cuda_graphs, self.wrap = cuda_graphs, wrap
        self.processor = torch.device(
            compute_on or ("cuda" if torch.cuda.is_available() else "cpu")
        )
        self.training_bytes: dict[str, int] = {}
        self._holder = Holder()
        self._served: tuple[list[Layers], LocalCluster[Method]] | None = None
        self._origins: dict[Device, Origin] = {}

    @property
    def settings(self) -> Settings:
        """The given settings. After a fit, they hold the protections that it has kept too."""
        return self.resolved.settings

    @settings.setter
    def settings(self, _: Any) -> None:
        raise CefiError("settings cannot be changed. Make a new Federation with them, and fit it.")

    def fit(self, shared: Any = None) -> Self:
        """Learn to cooperate on unlabelled samples that every device can read.

        Without those, devices whose data are tables make some up; see docs/library.md.
        """
        return self._fit(self.devices, shared, self._asked.after(self._held(self.devices)))

    def join(self, device: Device, shared: Any = None) -> Self:
        """Add a device, and fit everybody's layers again. If that fails, nothing changes.

        Under `cefi_auto` and `cefi_moments`, with the same shared set, only the new device sends a
        message.
        """
        devices = _distinct([*self.devices, device])
        resolved = self._asked.after(self._held(self.devices))
        for member in devices:
            for about in self._held([member]):
                if lapse := lapsing(about.settings, resolved.settings):
                    raise CefiError(
                        f"{member} has {lapse[0]}, which this join would drop. Fit all the devices "
                        "anew, with that in the federation's settings."
                    )
        return self._fit(devices, shared, resolved, is_joining=shared is not None)

    def leave(self, who: Who) -> Self:
        """Go on without a device, and fit nothing. docs/library.md says what the others keep."""
        leaver = self.devices[self._index(who)]
        if len(self.devices) == 1:
            raise CefiError("the last device cannot leave")
        others, gone = [d for d in self.devices if d is not leaver], self._layers_of(leaver)
        if not gone and self._held(others):
            raise CefiError(
                f"{leaver} has no layers, so its part in the fit is not known. Load them, or fit "
                "the others anew."
            )
        for device in others:
            if (
                gone
                and (held := self._layers_of(device))
                and held.metadata.fit == gone.metadata.fit
            ):
                self._replace(device, joining.without(device, held, gone, self.resolved))
        self.devices = others
        leaver.store.let_go(self._holder)
        self._forget()
        return self

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _fit(
        self, devices: list[Device], shared: Any, resolved: ResolvedMethod, is_joining: bool = False
    ) -> Self:
        members = self._members(devices, shared, resolved)
        with SEEDING, computing_on(self.processor, self.cuda_graphs), showing(self.progress):
            cluster = self._unfitted(resolved, members, self.wrap)
            if is_joining:
                joining.resume(cluster, list(map(self._layers_of, self.devices)), resolved)
            ledger = cluster.fit()
            kept = [keep(cluster.instances[k], resolved) for k in range(len(members))]
        self.devices, self.training_bytes, self.resolved = devices, dict(ledger), resolved
        for device, layers in zip(devices, kept, strict=True):
            device.store.add(self._holder, layers)
        self._forget()
        return self

    def _layers_of(self, device: Device) -> Layers | None:
        return device.store.layers_for(self._holder)

    def _held(self, devices: list[Device]) -> list[LayersMetadata]:
        return [layers.metadata for layers in map(self._layers_of, devices) if layers]

    def _replace(self, device: Device, layers: Layers) -> None:
        device.store.revise(self._holder, layers)
        self._forget()

    def _forget(self) -> None:
        """Drops what was loaded for queries, since the layers have changed."""
        self._served, self._origins = None, {}

    def _members(
        self, devices: list[Device], shared: Any, resolved: ResolvedMethod
    ) -> list[DeviceParticipant]:
        if len(devices) < 2:
            raise CefiError(f"fitting needs at least 2 devices, not {len(devices)}")
        resolved.check_fit(dict(enumerate(devices)), shared := batches.unlabelled(shared))
        resolved.check_settings(len(union([device.classes for device in devices])))
        check_card(self.processor)
        return [
            DeviceParticipant(d, self.processor, shared, resolved.may_use_scores) for d in devices
        ]

    def _unfitted(
        self, resolved: ResolvedMethod, members: list[DeviceParticipant], wrap: Wrap | None
    ) -> LocalCluster[Method]:
        return resolved.method.cluster(
            resolved.settings,
            dict(enumerate(members)),
            lambda: DeviceParticipant(Device.of_server(), self.processor, members[0].shared),
            self.seed,
            self.processor,
            wrap,
        )

    @torch.inference_mode(False)
    @torch.enable_grad()
    def audit(
        self,
        inputs: Any,
        shared: Any,
        origin: Who = 0,
        *,
        attacks: Iterable[str | Attack] = ("nearest", "least_squares", "ridge", "kernel"),
    ) -> Audit:
        """Measure how well a peer could rebuild the queries `inputs`. No layers change.

        It makes a trial fit, in which the peer has also seen the origin's messages for `shared`.

        Args:
            origin: a member, or a device that has not joined. If it is alone, a copy is its peer.
            attacks: built-in names, import paths or functions; see docs/privacy.md.
        """
        is_new = isinstance(origin, Device) and origin not in self.devices
        victim = (
            origin if is_new and isinstance(origin, Device) else self.devices[self._index(origin)]
        )
        leader, *others = [d for d in self.devices if d is not victim] or [victim]
        resolved, held = self._asked, self._held(self.devices)
        if held and not resolved.settings.model_fields_set:
            resolved = resolved.as_fitted(held[0])
        # Copies, since a trial spends nothing of a budget.
        trial = [device.twin(Releases()) for device in (leader, victim, *others)]
        for device in trial:
            device.privacy_budget = math.inf
        members, named = self._members(trial, shared, resolved), attacks_by_name(attacks)

        def assembled(tap: Wrap) -> LocalCluster[Method]:
            wrap = self.wrap or (lambda transport: transport)
            return self._unfitted(resolved.with_known_queries(), members, lambda t: wrap(tap(t)))

        with SEEDING, computing_on(self.processor, self.cuda_graphs), showing(self.progress):
            return audit(assembled, members[1], batches.unlabelled(inputs), named)

    def predict(
        self,
        inputs: Any,
        origin: Who = 0,
        *,
        absent: Who | Iterable[Who] = (),
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        min_confidence: float = 0,
        lean: bool | None = None,
    ) -> Prediction:
        """Answer queries that `origin` holds.

        Under `cefi` and `cefi_strict` its peers get each query's embedding, from which they may be
        able to rebuild much of the query. `audit` measures how much.

        Args:
            absent: devices that do not answer. Like `origin`: positions, names or devices.
            rule: in place of the method's own; `cefi`'s is `min_energy`.
            class_mix: the shares of the classes that the origin expects among its queries, by
                name, or "own" for those of its own data.
            min_confidence: a query whose likeliest class is less likely gets the label None.
            lean: whether the origin's own model chooses among the classes that it knows. By
                default it does where the fit has warned of the shared set.
        """
        asking, indices = self._origin(origin, absent)
        found = asking.predict(
            inputs,
            rule=rule,
            class_mix=class_mix,
            min_confidence=min_confidence,
            lean=lean,
        )
        devices, missing = ([indices[k] for k in some] for some in (found.devices, found.missing))
        return replace(found, devices=devices, missing=missing)

    def evaluate(
        self,
        inputs: Any,
        labels: Iterable[Any],
        origin: Who = 0,
        *,
        absent: Who | Iterable[Who] = (),
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        lean: bool | None = None,
    ) -> Evaluation:
        """Set Solo against cooperation, on labelled samples that no model was trained on."""
        asking = self._origin(origin, absent)[0]
        return asking.evaluate(inputs, labels, rule=rule, class_mix=class_mix, lean=lean)

    def adapt(self, inputs: Any, origin: Who = 0) -> Self:
        """Learn from unlabelled queries of `origin` how many of its queries are foreign.

        Nothing is sent. What it learns takes the place of any earlier figure, and is saved with the
        origin's layers.
        """
        alone = self._alone(origin)
        self._replace(alone.device, alone.adapted(inputs))
        return self

    def foreign_share(self, origin: Who = 0) -> float:
        """Gives the share of its queries that `origin` expects to come from other sites."""
        return self._alone(origin).foreign_share

    def screening(self, origin: Who = 0) -> pd.DataFrame:
        """Gives, for each peer, whether `origin` has `dropped` it, and the `reason`.

        `alone` and `with_peer` are the accuracies of the origin's class means on its own rows.
        """
        return self._alone(origin).screening()

    def classifier(self, origin: Who = 0) -> Classifier:
        """Gives `origin` as a fitted scikit-learn classifier, if it answers alone."""
        return Classifier.of(self._alone(origin))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_served": None, "_origins": {}}

    def _alone(self, who: Who) -> Origin:
        """Finds the device that asks, whether or not the others have layers."""
        asking = self.devices[self._index(who)]
        return self._origin(
            who, [d for d in self.devices if d is not asking and not self._layers_of(d)]
        )[0]

    def _origin(self, who: Who, absent: Who | Iterable[Who]) -> tuple[Origin, dict[int, int]]:
        """Finds the device that asks, and the peers that can answer it.

        The second result gives each one's place in `devices`, by its fitted position.
        """
        if isinstance(absent, str) or not isinstance(absent, Iterable):
            absent = [absent]
        asking, gone = self._index(who), set(map(self._index, absent))
        if asking in gone:
            raise CefiError("the origin holds the queries, so it cannot be absent")
        present = self._present([k for k in range(len(self.devices)) if k not in gone])
        indices = {layers.metadata.position: index for index, layers in present.items()}
        names = {k: self.devices[index].name or str(index) for k, index in indices.items()}
        cluster, position = self._cluster(present), present[asking].metadata.position
        device, layers, method = self.devices[asking], present[asking], cluster.instances[position]
        if method.spec.sends_queries:
            peers = cluster.peers(position, list(indices))
            return Origin(device, layers, method, peers, names), indices
        origin = self._origins.get(device)
        if not origin or origin.method is not method or origin.names != names:
            origin = Origin(device, layers, method, Peers.none(method.node), names)
            self._origins[device] = origin
        return origin, indices

    def _index(self, who: Who) -> int:
        for index, device in enumerate(self.devices):
            if who is device or who == index or (device.name and who == device.name):
                return index
        names = [device.name or str(index) for index, device in enumerate(self.devices)]
        raise CefiError(unknown("device", str(who), names))

    def _present(self, indices: list[int]) -> dict[int, Layers]:
        """Checks that these devices' layers belong together, and keeps to them from now on."""
        found: dict[int, Layers] = {}
        for index in indices:
            device = self.devices[index]
            if not (layers := self._layers_of(device)):
                raise CefiError(f"{device} has no cooperative layers; call fit, or its load")
            found[index] = layers
        if self._served and all(layers in self._served[0] for layers in found.values()):
            return found
        first, positions = found[indices[0]].metadata, set[int]()
        for index, layers in found.items():
            device = self.devices[index]
            if layers.metadata.fit != first.fit:
                raise CefiError(f"the layers of {device} are from a different fit")
            if layers.metadata.position in positions:
                raise CefiError(f"{device} has loaded the same layers as another device")
            positions.add(layers.metadata.position)
            self.resolved.check_answering(layers.metadata)
            if not device.store.is_held_by(self._holder):
                check_model(device, layers)
        if self.resolved.is_named and first.method != self.resolved.ref:
            warnings.warn(
                "the devices' layers were fitted by another method, or with other options, than "
                "this federation's, and they answer as they were fitted. Call fit to change that.",
                CefiWarning,
                stacklevel=4,
            )
        for index, layers in found.items():
            self.devices[index].store.hold(self._holder, layers)
        return found

    def _cluster(self, present: Mapping[int, Layers]) -> LocalCluster[Method]:
        """Loads the layers for queries, unless they are loaded already."""
        served = self._served
        if not served or not all(layers in served[0] for layers in present.values()):
            held = [d for d in self.devices if d.store.is_held_by(self._holder)]
            pairs = [(d, layers) for d in held if (layers := self._layers_of(d))]
            cluster = serve(pairs, self.resolved, self.seed, self.wrap)
            served = [layers for _, layers in pairs], cluster
            self._served = served
        return served[1]


def _distinct(devices: list[Device]) -> list[Device]:
    names = [device.name for device in devices if device.name]
    if not devices or len(set(devices)) < len(devices):
        raise CefiError("a federation needs devices, and each of them once")
    if len(set(names)) < len(names):
        raise CefiError(f"two devices have one name: {names}")
    return devices
