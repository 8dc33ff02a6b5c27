"""The cooperative part of an origin that answers alone, as an ONNX graph."""

import copy
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cefi.adapters import batches
from cefi.answering.query import Query
from cefi.answering.steps import Draft, finished
from cefi.api.origin import Origin
from cefi.api.participant import Batch
from cefi.core.errors import CefiError
from cefi.core.storage import Array, writing


class _Given:
    """Stands for the participant. Whatever is asked of the model becomes an input of the graph."""

    def __init__(self, me: Any) -> None:
        self.me, self.classes, self.has_model = me, me.classes, me.has_model
        self.class_counts = me.class_counts
        self.tensors: dict[str, Tensor] = {}

    def _input(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        if name not in self.tensors:
            self.tensors[name] = compute()
        return self.tensors[name]

    def _features(self, inputs: Any) -> Tensor:
        """Gives the features, with NaN in a row whose every value was missing."""
        me = self.me
        return self._input(
            "features", lambda: me.features(inputs).where(~me.is_blank(inputs)[:, None], torch.nan)
        )

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        if head is not None:
            return self._input("tuned_features", lambda: self.me.features(inputs, head))
        features = self._features(inputs)
        return torch.where(features.isnan(), 0, features)

    def is_blank(self, inputs: Any) -> Tensor:
        return self._features(inputs).isnan().any(1)

    def logits(self, inputs: Any) -> Tensor:
        return self._input("own_logits", lambda: self.me.logits(inputs))

    def packed(self, inputs: Any) -> Tensor:
        return self._input("inputs", lambda: self.me.packed(inputs))


class _Graph(nn.Module):
    """Runs the method and the steps on tensors that stand for the model's outputs."""

    def __init__(self, origin: Origin, order: Array, inputs: Any) -> None:
        super().__init__()
        batch, guards = Batch(inputs, with_logits=True), origin.safeguards
        answer = origin.method.answer(batch, origin.peers)
        method = copy.copy(origin.method)
        method.node = copy.copy(origin.method.node)
        method.node.me = self.given = _Given(method.node.me)  # type: ignore[assignment]
        self.order = torch.from_numpy(order)
        self.query = Query(
            method, origin.peers, batch, answer, guards.seen, guards.leans, is_traced=True
        )
        self.assumed = self.query.assumed  # numpy works it out, and cannot be traced
        self._probabilities(self.query)
        self.names = list(self.given.tensors)

    def _probabilities(self, query: Query) -> Tensor:
        logits = query.method.query(query.inputs, query.peers).double()
        draft = finished(Draft.of(logits, query.answer.temperature), query)
        return draft.probabilities.index_select(1, self.order)

    def forward(self, *tensors: Tensor) -> Tensor:
        query = replace(self.query, inputs=None)
        query.assumed = self.assumed
        before, self.given.tensors = self.given.tensors, dict(zip(self.names, tensors, strict=True))
        try:
            return self._probabilities(query)
        finally:
            self.given.tensors = before


@torch.no_grad()
def cooperative_inputs(origin: Origin, order: Array, inputs: Any) -> dict[str, Tensor]:
    return _Graph(origin, order, batches.unlabelled(inputs, is_ordered=True)).given.tensors


@torch.no_grad()
def export(origin: Origin, order: Array, example: Any, path: Path) -> None:
    if not find_spec("onnxscript"):
        raise CefiError("ONNX needs more packages: in cefi's folder, pip install '.[onnx]'")
    graph = _Graph(origin, order, batches.first(batches.unlabelled(example), 2)).eval()
    # Of three rows, since torch takes a size of 1 for a constant.
    tensors = tuple(values[[0, -1, 0]] for values in graph.given.tensors.values())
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
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # the stack traces hold this machine's paths
    with writing(path, is_private=True) as file:
        file.write(program.model_proto.SerializeToString())
