"""FedMD (arXiv 1910.03581): communicate, average, digest and revisit."""

import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from cefi.methods.common.own_copy import Copying
from cefi.methods.fed_md.spec import SPEC, FedMdSettings
from cefi.models.training import infer
from cefi.protocol.guard import Exchange, Exchanges
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class FedMd(Copying):
    Options = FedMdSettings
    options: FedMdSettings
    spec = SPEC

    def play(self, round_: int, peers: Peers) -> None:
        replies = peers.ask_all("score", round=round_).values()
        consensus = torch.stack([reply["scores"] for reply in replies]).mean(0)
        peers.ask_all("digest", {"scores": consensus}, round_)

    @operation
    def score(self, message: Message) -> Tensors:
        return {"scores": infer(self.copy.model, self.copy.shared)}

    @operation
    def digest(self, message: Message) -> None:
        copy, consensus = self.copy, message["scores"]

        def distance() -> Tensor:
            inputs, targets = copy.batch(copy.shared, consensus)
            return l1_loss(copy.model(inputs), targets)

        copy.train(distance)
        copy.train(copy.own_loss, self.options.revisit_steps)

    def messages(self) -> Exchanges:
        scores, rounds = {"scores": self.per_shared_sample()}, self.options.rounds
        return {
            "score": Exchange(reply=scores, rounds=rounds),
            "digest": Exchange(scores, rounds=rounds),
        }
