"""One linear head from summed moments, as in AFL (arXiv 2405.16240), on the `gcca` embedding."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.methods.alignment import CONSENSUS
from cefi.methods.analytic.spec import SPEC, AnalyticSettings
from cefi.methods.catalogue import Settings
from cefi.methods.common.discriminant import class_sums, discriminant, means
from cefi.methods.common.gcca import Gcca
from cefi.methods.common.lifted_view import view_of
from cefi.methods.common.spec import MomentsSettings
from cefi.methods.common.stored_layers import blank_for
from cefi.models.training import infer
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors, as_kind
from cefi.protocol.method import POOLED_COUNTS, Method, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers

MOMENTS = ("class_counts", "class_sums", "second_moments")


class Lifted(Gcca):
    """Aligns the very view that `cefi_moments` has, with its random ReLUs."""

    def preparation(self) -> nn.Module | None:
        if not (lift := self.settings.analytic.lift):
            return super().preparation()
        are_learnt = self.node.me.has_learnt_features
        return view_of(self.node.shared_features, are_learnt, MomentsSettings(lift=lift))


class Analytic(Method):
    Options = AnalyticSettings
    options: AnalyticSettings
    spec = SPEC

    def __init__(self, node: Node, settings: Settings, options: Any) -> None:
        super().__init__(node, settings, options)
        self.aligner = Lifted(node, settings)
        self.parts.append(self.aligner)

    def fit(self, peers: Peers) -> None:
        self.aligner.lead(peers)
        replies = peers.ask_all("tell_moments").values()
        counts, sums, squares = (
            torch.stack([reply[kind] for reply in replies]).sum(0) for kind in MOMENTS
        )
        centres = means(counts, sums)
        covariance = (squares - centres.T @ sums) / counts.sum()
        head = discriminant(counts, centres, covariance, self.options.shrinkage)
        told = {**as_kind("parameters", head.state_dict()), "class_counts": counts.float()}
        peers.ask_all("keep_head", told)

    @operation
    def tell_moments(self, message: Message) -> Tensors:
        node, records = self.node, self.node.me.records()
        embeddings = infer(node.layers[CONSENSUS], node.me.features(records.inputs)).double()
        counts, sums = class_sums(embeddings, node.columns[records.labels], len(node.classes))
        return dict(zip(MOMENTS, (counts, sums, embeddings.T @ embeddings), strict=True))

    @operation
    def keep_head(self, message: Message) -> None:
        self.node.layers["output"] = self.loaded_layer("output", message.under("parameters"))
        self.node.tensors[POOLED_COUNTS] = message["class_counts"]

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        model = nn.Sequential(self.node.layers[CONSENSUS], self.node.layers["output"])
        return infer(model, self.node.me.features(inputs))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return blank_for(state)

    def messages(self) -> Exchanges:
        classes = len(self.node.classes)

        def tell_moments(_: int) -> Exchange:
            sides = (classes,), (classes, width := self._width()), (width, width)
            counts, sums, squares = (Shape(side, torch.float64) for side in sides)
            shapes = replace(counts, least=0), sums, squares
            return Exchange(reply=dict(zip(MOMENTS, shapes, strict=True)))

        def keep_head(_: int) -> Exchange:
            weight, bias = Shape((classes, self._width())), Shape((classes,))
            head = {"parameters/weight": weight, "parameters/bias": bias}
            return Exchange({**head, "class_counts": self.per_class()})

        return {"tell_moments": tell_moments, "keep_head": keep_head}

    def _width(self) -> int:
        if CONSENSUS not in self.node.layers:
            raise CefiError("moments come only after the alignment")
        return infer(self.node.layers[CONSENSUS], self.node.shared_features[:1]).shape[1]
