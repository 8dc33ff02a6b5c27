"""Joining and leaving without a new fit, which `cefi_moments` allows."""

import warnings
from collections.abc import Sequence

from cefi.api.chosen import Chosen
from cefi.api.device import Device
from cefi.api.layers import Layers
from cefi.api.serving import serve
from cefi.core.errors import CefiWarning
from cefi.core.recipes import MOMENTS, choose
from cefi.methods.moments.method import Moments
from cefi.protocol.assembly import Assembly
from cefi.protocol.method import Method
from cefi.protocol.node import TENSORS


def resume(assembly: Assembly[Method], held: Sequence[Layers | None], chosen: Chosen) -> None:
    """Lets the last member join the others' fit. If it cannot, the fit asks everybody again."""
    coordinator = assembly.instances[assembly.coordinator]
    if isinstance(coordinator, Moments) and _restored(assembly, held, chosen):
        coordinator.newcomers = [len(held)]
    elif chosen.settings.privacy.epsilon and any(held):
        warnings.warn(
            "the members' layers are not all of one fit with these settings and this shared set, "
            "so each sends its means anew, which spends its epsilon again",
            CefiWarning,
            stacklevel=1,
        )


def _restored(assembly: Assembly[Method], held: Sequence[Layers | None], chosen: Chosen) -> bool:
    """Whether the members hold all of one fit that is made alike, and have taken it up."""
    fits = {layers and layers.about.fit for layers in held}
    for position, layers in enumerate(held):
        method = assembly.instances[position]
        if not (layers and isinstance(method, Moments)) or len(fits) > 1:
            return False
        if (layers.about.method, layers.about.settings) != (chosen.choice, chosen.settings):
            return False
        method.restore(layers.states)
        if not method.can_be_joined(len(held)):
            return False
    return True


def without(device: Device, held: Layers, gone: Layers, chosen: Chosen) -> Layers:
    """A device's layers, once the one that holds `gone` has left."""
    if held.about.method != choose(MOMENTS):
        return held.without(gone.about.position)
    method = serve([(device, held)], chosen, 0, None).instances[held.about.position]
    assert isinstance(method, Moments)
    method.withdraw(gone.states[TENSORS])
    node = method.node
    return Layers(
        held.about.model_copy(update={"fit": node.fit, "classes": node.classes}), node.states()
    )
