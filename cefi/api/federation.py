"""Devices that answer together."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch

from cefi.api import calls
from cefi.api.chosen import Chosen, MethodArgument
from cefi.api.device import Device
from cefi.api.layers import Layers
from cefi.api.origin import Origin
from cefi.api.participant import DeviceParticipant
from cefi.api.prediction import Prediction as Prediction
from cefi.api.serving import keep, serve
from cefi.core.errors import CefiError, unknown
from cefi.core.hardware import check_card
from cefi.core.replay import computing_on
from cefi.methods.assemble import assemble
from cefi.protocol.assembly import Assembly, Wrap
from cefi.protocol.method import Method

Who = int | str | Device


class Federation:
    """Fits the cooperation of `devices`, or goes on with the layers that they have loaded.

    Args:
        method: a built-in name, a mapping of a method's parts, or a subclass of `cefi.Method`.
        settings: changes to the defaults, as in a suite: `{"co": {"epochs": 40}}`. The options of
            your own class go here too: `{"anchors": 64}`.
        compute_on: where the cooperative layers are trained; by default CUDA, if present.
        cuda_graphs: whether training steps on a GPU are replayed as CUDA graphs.
        wrap: takes the transport and gives it back in a `cefi.Wrapper`, which sees every message.
    """

    def __init__(
        self,
        devices: Iterable[Device],
        method: MethodArgument = "cefi_strict",
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        compute_on: str | torch.device | None = None,
        cuda_graphs: bool = True,
        wrap: Wrap | None = None,
    ) -> None:
        self.devices, self.seed = list(devices), seed
        names = [device.name for device in self.devices if device.name]
        if not self.devices or len(set(self.devices)) < len(self.devices):
            raise CefiError("a federation needs devices, and each of them once")
        if len(set(names)) < len(names):
            raise CefiError(f"two devices have one name: {names}")
        self.chosen = Chosen.of(method, settings or {})
        self.settings, self.cuda_graphs, self.wrap = self.chosen.settings, cuda_graphs, wrap
        self.processor = torch.device(
            compute_on or ("cuda" if torch.cuda.is_available() else "cpu")
        )
        self.training_bytes: dict[str, int] = {}
        self._served: tuple[list[Layers], Assembly[Method]] | None = None

    @torch.enable_grad()
    def fit(self, shared: Any) -> Self:
        """Learn to cooperate on unlabelled samples that every device can read."""
        for what, count in (
            ("devices", len(self.devices)),
            ("shared samples", calls.count(shared)),
        ):
            if count < 2:
                raise CefiError(f"fitting needs at least 2 {what}, not {count}")
        check_card(self.processor)
        with computing_on(self.processor, self.cuda_graphs):
            members = [DeviceParticipant(device, self.processor, shared) for device in self.devices]
            assembly = assemble(
                self.chosen.choice,
                self.settings,
                dict(enumerate(members)),
                lambda: DeviceParticipant(Device.without_model(), self.processor, shared),
                self.seed,
                self.processor,
                self.wrap,
                self.chosen.kind,
            )
            ledger = assembly.fit()
            kept = [keep(assembly.nodes[k], me, self.chosen) for k, me in enumerate(members)]
        for device, layers in zip(self.devices, kept, strict=True):
            device.layers = layers
        self.training_bytes = dict(ledger)
        return self

    def predict(
        self, inputs: Any, origin: Who = 0, *, absent: Iterable[Who] = (), rule: str | None = None
    ) -> Prediction:
        """Answer queries that `origin` holds.

        Under `cefi` and `cefi_strict` its peers get each query's embedding, from which they may be
        able to rebuild much of the query. docs/methods.md says what each method reveals.

        Args:
            absent: devices that do not answer. Like `origin`: positions, names or devices.
            rule: in place of the method's own; `cefi`'s is `min_energy`.
        """
        asking = self._index(origin)
        gone = {self._index(who) for who in ([absent] if isinstance(absent, Who) else absent)}
        if asking in gone:
            raise CefiError("the origin holds the queries, so it cannot be absent")
        present = self._layers([k for k in range(len(self.devices)) if k not in gone])
        indices = {layers.about.position: index for index, layers in present.items()}
        names = {k: self.devices[index].name or str(index) for k, index in indices.items()}
        own, assembly = present[asking], self._assembly(present)
        method, connect = (
            assembly.instances[own.about.position],
            partial(assembly.peers, own.about.position),
        )
        found = Origin(self.devices[asking], own, method, connect, names).predict(
            inputs, list(indices), rule=rule
        )
        return replace(found, devices=[indices[k] for k in found.devices])

    def _index(self, who: Who) -> int:
        for index, device in enumerate(self.devices):
            if who is device or who == index or (device.name and who == device.name):
                return index
        names = [device.name or str(index) for index, device in enumerate(self.devices)]
        raise CefiError(unknown("device", str(who), names))

    def _layers(self, indices: list[int]) -> dict[int, Layers]:
        found: dict[int, Layers] = {}
        for index in indices:
            device = self.devices[index]
            if not (layers := device.layers):
                raise CefiError(f"{device} has no cooperative layers; call fit, or its load")
            for other in found.values():
                if other.about.fit != layers.about.fit:
                    raise CefiError(f"the layers of {device} are from a different fit")
                if other.about.position == layers.about.position:
                    raise CefiError(f"{device} has loaded the same layers as another device")
            found[index] = layers
        return found

    def _assembly(self, present: Mapping[int, Layers]) -> Assembly[Method]:
        """Built again only when other layers are needed."""
        served = self._served
        if not served or not all(layers in served[0] for layers in present.values()):
            pairs = [(self.devices[index], layers) for index, layers in present.items()]
            served = list(present.values()), serve(pairs, self.chosen, self.seed, self.wrap)
            self._served = served
        return served[1]
