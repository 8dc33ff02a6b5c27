"""The cooperative part of an origin that answers alone, as an ONNX graph."""

import copy
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cefi.adapters import batches
from cefi.answering.familiarity import flattened
from cefi.answering.own_view import OwnView, divided
from cefi.api.origin import Origin
from cefi.api.participant import Batch
from cefi.core.errors import CefiError
from cefi.core.storage import Array, writing


class _Given:
    """Stands for the participant. Whatever a method asks of the model is an input of the graph."""

    def __init__(self, me: Any, known: Callable[[str, Callable[[], Tensor]], Tensor]) -> None:
        self.me, self.known, self.classes = me, known, me.classes

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        name = "features" if head is None else "tuned_features"
        return self.known(name, lambda: self.me.features(inputs, head))

    def logits(self, inputs: Any) -> Tensor:
        return self.known("own_logits", lambda: self.me.logits(inputs))

    def packed(self, inputs: Any) -> Tensor:
        return self.known("inputs", lambda: self.me.packed(inputs))


class _Graph(nn.Module):
    """The probabilities of `Origin.predict`, in torch alone."""

    def __init__(self, origin: Origin, order: Array, inputs: Any) -> None:
        super().__init__()
        self.origin, self.order = origin, torch.from_numpy(order)
        self.method = copy.copy(origin.method)
        self.method.node = node = copy.copy(origin.method.node)
        batch, self.peers = Batch(inputs, True), origin.peers
        answer = origin.method.answer(batch, self.peers)
        self.temperature, self.known = answer.temperature, None
        if origin.layers.metadata.leans:
            own = node.spread(node.me.logits(batch))
            self.known = torch.from_numpy(OwnView.of(origin.method, answer, own, self.peers).known)
        self.given: dict[str, Tensor] = {}
        node.me = _Given(node.me, self._given)  # type: ignore[assignment]
        self.probabilities(batch)
        self.names = list(self.given)

    def _given(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        if name not in self.given:
            self.given[name] = compute()
        return self.given[name]

    def probabilities(self, batch: Batch | None) -> Tensor:
        node = self.method.node
        found = (self.method.query(batch, self.peers).double() / self.temperature).softmax(1)
        if self.known is not None:
            found = divided(
                found, node.spread(node.me.logits(batch)).double().softmax(1), self.known
            )
        if familiarity := self.origin.familiarity:
            found = flattened(found, familiarity.trust(node.me.features(batch)), 1 / found.shape[1])
        return found.index_select(1, self.order)

    def forward(self, *tensors: Tensor) -> Tensor:
        before, self.given = self.given, dict(zip(self.names, tensors, strict=True))
        try:
            return self.probabilities(None)
        finally:
            self.given = before


@torch.no_grad()
def cooperative_inputs(origin: Origin, order: Array, inputs: Any) -> dict[str, Tensor]:
    return _Graph(origin, order, batches.unlabelled(inputs, is_ordered=True)).given


@torch.no_grad()
def export(origin: Origin, order: Array, example: Any, path: Path) -> None:
    if not find_spec("onnxscript"):
        raise CefiError("ONNX needs more packages: in cefi's folder, pip install '.[onnx]'")
    graph = _Graph(origin, order, batches.first(batches.unlabelled(example), 2)).eval()
    # Of three rows, since torch takes a size of 1 for a constant.
    tensors = tuple(values[[0, -1, 0]] for values in graph.given.values())
    rows = torch.export.Dim.DYNAMIC
    program = torch.onnx.export(
        graph,
        tensors,
        input_names=graph.names,
        output_names=["probabilities"],
        dynamic_shapes={"tensors": tuple({0: rows} for _ in tensors)},
        dynamo=True,
        verbose=False,
    )
    assert program
    with writing(path, is_private=True) as file:
        file.write(program.model_proto.SerializeToString())
