"""Cooperative layers as plain tensors, and back, so that storing them needs no pickle."""

from collections.abc import Mapping

from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.errors import CefiError
from cefi.methods.alignment import ConsensusLayer
from cefi.models.layers import Classifier

STORABLE = (nn.Linear, ConsensusLayer, Classifier)


def state_of(layer: nn.Module) -> dict[str, Tensor]:
    if type(layer) not in STORABLE:
        names = ", ".join(kind.__name__ for kind in STORABLE)
        raise CefiError(f"a {type(layer).__name__} cannot be stored; give one of {names}")
    return {name: value.detach().cpu().contiguous() for name, value in layer.state_dict().items()}


def layer_of(state: Mapping[str, Tensor]) -> nn.Module:
    """The layer for inference. Its kind and sizes follow from its tensors."""
    layer: nn.Module
    with seeded(0):
        if "project.weight" in state:
            width, inputs = state["project.weight"].shape
            layer = ConsensusLayer(inputs, width, dropout=0)
        elif "0.weight" in state:
            width, inputs = state["0.weight"].shape
            layer = Classifier(inputs, width, len(state["3.bias"]), dropout=0)
        else:
            width, inputs = state["weight"].shape
            layer = nn.Linear(inputs, width, bias="bias" in state)
    layer.load_state_dict(state)
    return layer.eval().requires_grad_(False)
