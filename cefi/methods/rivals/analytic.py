"""One linear head from summed moments, as in AFL (arXiv 2405.16240), on the `gcca` embedding."""

from typing import Any

import torch
from torch import Tensor, nn

from cefi.core.settings import Settings
from cefi.methods.alignment import CONSENSUS
from cefi.methods.discriminant import class_sums, discriminant, means
from cefi.methods.gcca import Gcca
from cefi.methods.stored_layers import blank_for
from cefi.models.training import infer
from cefi.protocol.messages import Message, Tensors, as_kind
from cefi.protocol.method import POOLED_COUNTS, AnswersAlone, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers

MOMENTS = ("class_counts", "class_sums", "second_moments")


class Analytic(AnswersAlone):
    sends_in_fit = "embeddings"

    def __init__(self, node: Node, settings: Settings, options: Any) -> None:
        super().__init__(node, settings, options)
        self.aligner = Gcca(node, settings)
        self.parts.append(self.aligner)

    def fit(self, peers: Peers) -> None:
        self.aligner.lead(peers)
        replies = peers.ask_all("tell_moments").values()
        counts, sums, squares = (
            torch.stack([reply[kind] for reply in replies]).sum(0) for kind in MOMENTS
        )
        centres = means(counts, sums)
        covariance = (squares - centres.T @ sums) / counts.sum()
        head = discriminant(counts, centres, covariance, self.settings.analytic.shrinkage)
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
        self.node.layers["output"] = self.revived("output", message.under("parameters"))
        self.node.tensors[POOLED_COUNTS] = message["class_counts"]

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        model = nn.Sequential(self.node.layers[CONSENSUS], self.node.layers["output"])
        return infer(model, self.node.me.features(inputs))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return blank_for(state)
