"""Our own kinds of layer, built again from their stored tensors, so that no pickle is needed."""

from torch import nn

from cefi.methods.alignment import ConsensusLayer
from cefi.methods.common.robust_scaler import RobustScaled
from cefi.models.layers import Perceptron
from cefi.protocol.messages import Tensors


def blank_for(state: Tensors) -> nn.Module:
    """The layer's kind and sizes follow from its tensors."""
    if "reach" in state:
        inner = {k.removeprefix("inner."): v for k, v in state.items() if k.startswith("inner.")}
        return RobustScaled(state["centre"], state["reach"], state["scale"], blank_for(inner))
    if "project.weight" in state:
        width, inputs = state["project.weight"].shape
        return ConsensusLayer(inputs, width, dropout=0)
    if "0.weight" in state:
        width, inputs = state["0.weight"].shape
        return Perceptron(inputs, width, len(state["3.bias"]), dropout=0)
    width, inputs = state["weight"].shape
    return nn.Linear(inputs, width, bias="bias" in state)
