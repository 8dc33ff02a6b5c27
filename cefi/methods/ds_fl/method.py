import warnings
from typing import Any

from torch import Tensor, nn

from cefi.core.errors import CefiError, CefiWarning
from cefi.methods.common.pooling.method import Pooled, Student
from cefi.methods.ds_fl.spec import SPEC
from cefi.models.training import Curve, infer
from cefi.protocol.messages import Tensors
from cefi.protocol.peers import Peers


class OwnTail(Pooled):
    """Distils the pooled scores into a copy of the own tail, and of the head if it may."""

    spec = SPEC

    @property
    def rounds(self) -> int:
        return int(self.settings.ds_fl.rounds)

    @property
    def sharpening(self) -> float:
        return super().sharpening / float(self.settings.ds_fl.temperature)

    def study(self, student: Student) -> Curve:
        if (tail := self._tail()) is not None:
            return student.from_tail(tail, self.node.me.may_tune_head)
        warnings.warn(
            f"device {self.node.position} has no torch tail that scores every class, so under this "
            "method it trains a new classifier in its place",
            CefiWarning,
            stacklevel=1,
        )
        return super().study(student)

    def _tail(self) -> nn.Module | None:
        node = self.node
        tail = node.me.tail_copy() if len(node.me.classes) == len(node.classes) else None
        return None if tail is None else Reordered(tail, node.columns.argsort())

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        if "tail" not in (layers := self.node.layers):
            return super().query(inputs, peers)
        return infer(layers["tail"], self.node.me.features(inputs, layers.get("head")))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        if name != "tail":
            return super().blank(name, state)
        if (tail := self._tail()) is None:
            raise CefiError("these layers hold a trained tail, so the tail must be a torch module")
        return tail


class Reordered(nn.Module):
    """A tail with its classes in the federation's order."""

    order: Tensor

    def __init__(self, tail: nn.Module, order: Tensor) -> None:
        super().__init__()
        self.tail = tail
        self.register_buffer("order", order, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.tail(features)
        return logits.index_select(1, self.order)
