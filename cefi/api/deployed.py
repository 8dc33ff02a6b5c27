"""What a deployed classifier holds: the user's model, and what an answer needs of the layers.

Its pickle is the model, plain values and the layers' bytes, so our modules may move.
"""

from dataclasses import dataclass
from typing import Any, Self

from cefi.adapters import column_ranges, column_types, fingerprint
from cefi.adapters.estimators import Rates, unchanged
from cefi.answering import familiarity
from cefi.api.device import Device
from cefi.api.origin import Origin
from cefi.api.participant import FILLING
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import serve
from cefi.core.errors import CefiError
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS
from cefi.protocol.peers import Peers
from cefi.stored.layers import Layers
from cefi.stored.releases import Releases

FORMAT = 2
FOR_THE_STEPS = (FILLING, fingerprint.KIND, familiarity.KIND, column_ranges.KIND, column_types.KIND)


@dataclass(frozen=True)
class Deployed:
    """A device with no rows and no secret, its layers, and the method's class if it is a user's."""

    device: Device
    layers: Layers
    own_method: type[Method] | None

    @classmethod
    def of(cls, origin: Origin) -> Self:
        device = origin.device.twin(Releases())
        device.forget_rows()
        is_ours = origin.layers.metadata.method.is_ours
        kind = type(origin.method)
        return cls(device, _for_answers(origin.layers, kind), None if is_ours else kind)

    def origin(self) -> Origin:
        position, resolved = self.layers.metadata.position, ResolvedMethod.of(self.own_method, {})
        method = serve([(self.device, self.layers)], resolved, 0, None).instances[position]
        return Origin(
            self.device, self.layers, method, Peers.none(method.node), {position: "itself"}
        )

    def state(self) -> dict[str, Any]:
        device = self.device
        options = {
            "classes": device.classes,
            "class_counts": device.class_counts or None,
            "columns": device.columns,
            "outputs": device.outputs,
            "name": device.name,
            "batch_size": device.batch_size,
        }
        return {
            "format": FORMAT,
            "wrapped": device.wrapped,
            "options": options,
            "layers": self.layers.to_bytes(),
            "own_method": self.own_method,
        }


def restored(state: dict[str, Any]) -> Deployed:
    """Undoes `Deployed.state`."""
    if state["format"] != FORMAT:
        raise CefiError(f"this classifier has format {state['format']}, not {FORMAT}; upgrade cefi")
    (how, model), options = state["wrapped"], dict(state["options"])
    if how == "from_data":
        device = Device(unchanged, Rates(*model), **options)
        device.wrapped = how, model
    elif how == "parts":
        device = Device(*model, **options)
    else:
        device = getattr(Device, how)(*model, **options)
    return Deployed(device, Layers.load(state["layers"]), state["own_method"])


def _for_answers(layers: Layers, kind: type[Method]) -> Layers:
    """Leaves out the sums of the own records, the shared set's view and the peers' messages."""
    kept = layers.states.get(TENSORS, {})
    if kind.answers_with is not None:
        needed = {*kind.answers_with, *FOR_THE_STEPS}
        kept = {k: v for k, v in kept.items() if k in needed or k.partition("/")[0] in needed}
    about = layers.metadata.model_copy(update={"records": None})
    return Layers(about, {**layers.states, TENSORS: kept})
