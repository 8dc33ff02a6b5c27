"""What FedAUX and Selective-FD share: each local model's scores, with a weight for each sample."""

from abc import abstractmethod

import torch
from torch import Tensor

from cefi.methods.common.local_tensors import LocalTensors
from cefi.methods.common.pooling.method import Pooled
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class Weighted(Pooled):
    """The student is that of `cefi_plus`, so that only the teachers differ."""

    @property
    def rounds(self) -> int:
        return int(self.options.rounds)

    def pooled_answers(self, peers: Peers, round_: int) -> tuple[Tensor, Tensor]:
        replies = peers.ask_all("score", round=round_).values()
        scores, weights, counts = (
            torch.stack([reply[kind] for reply in replies])
            for kind in ("scores", "weights", "class_counts")
        )
        mean = (weights[:, :, None] * scores).sum(0) / weights.sum(0).clamp(min=1e-30)[:, None]
        # A row of zeros teaches nothing.
        return self.answers(mean) * (weights.sum(0) > 0)[:, None], counts.sum(0)

    @operation
    def score(self, message: Message) -> Tensors:
        scores, weights = self.weighed(self.local)
        return {
            "scores": scores * (weights > 0)[:, None],
            "weights": weights,
            "class_counts": self.local.class_counts,
        }

    def messages(self) -> Exchanges:
        weights = Shape((self.node.agreed.shared_size,), least=0)
        return {"score": Exchange(reply={**self.lesson(), "weights": weights}, rounds=self.rounds)}

    @abstractmethod
    def weighed(self, local: LocalTensors) -> tuple[Tensor, Tensor]:
        """A participant's scores `[S, C]` and weights `[S]`. It says nothing where those are 0."""

    @abstractmethod
    def answers(self, mean: Tensor) -> Tensor:
        """Probabilities to learn, from the weighted mean of the scores."""
