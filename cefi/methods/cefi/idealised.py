"""The paper's idealised ablations (Sec. IV-H). They break the boundary, and no federation can."""

from typing import Any

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.methods.alignment import CONSENSUS
from cefi.methods.cefi.method import PerDevice
from cefi.models.training import infer
from cefi.protocol.method import SeesEveryone


class Idealised(PerDevice, SeesEveryone):
    """`unify` shows each input to everyone, and `exclude_ood` reads the shared set's labels."""

    def shared_embeddings(self) -> Tensor:
        return self.embed(self.node.me.shared)

    def embed(self, inputs: Any) -> Tensor:
        nodes = self.everyone.values() if self.options.unify else [self.node]
        views = [infer(node.layers[CONSENSUS], node.me.features(inputs)) for node in nodes]
        return torch.stack(views).mean(0)

    def lessons(self, embeddings: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        if not self.options.exclude_ood:
            return embeddings, scores
        if not (known := self.node.me.in_distribution).any():
            raise CefiError(f"OOD exclusion leaves device {self.node.position} no shared sample")
        return embeddings[known], scores[known]
