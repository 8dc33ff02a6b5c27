"""FedAvg (McMahan et al., 2017): every client trains the server's large model itself."""

import torch

from cefi.methods.federated.model import RunningMean
from cefi.methods.federated.rounds import Federated
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class FedAvg(Federated):
    def architecture(self, client: int) -> str:
        return self.settings.fed_et.server

    def play(self, round_: int, peers: Peers) -> None:
        mean = RunningMean()
        for _, reply in self.turns(round_, peers, lambda _: self.server):
            mean.add(reply.under("parameters"), weight=int(reply["sizes"]))
        mean.load_into(self.server)

    @operation
    def train(self, message: Message) -> Tensors:
        return {**super().train(message), "sizes": torch.tensor(len(self.node.me.records().labels))}
