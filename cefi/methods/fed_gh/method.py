"""FedGH (arXiv 2303.13137): a global header, trained on the devices' class means."""

from functools import cached_property

from torch import nn
from torch.nn.functional import cross_entropy

from cefi.core.seeds import derive
from cefi.methods.common import probes
from cefi.methods.common.own_copy import SharingMeans
from cefi.methods.fed_gh.spec import SPEC, FedGhSettings
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, as_kind
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class FedGh(SharingMeans):
    Options = FedGhSettings
    options: FedGhSettings
    spec = SPEC

    @cached_property
    def header(self) -> nn.Linear:
        return nn.Linear(self.options.width, len(self.node.classes)).to(self.node.processor)

    def play(self, round_: int, peers: Peers) -> None:
        centres, counts = self.gathered(round_, peers)
        held, labels, header = centres[counts > 0], counts.nonzero()[:, 1], self.header
        probes.train(
            header,
            lambda: cross_entropy(header(held), labels),
            self.options.round_steps,
            self.options.model_copy(update={"lr": self.options.header_lr}),
            derive(self.node.seed, "header", round_),
            "the global header",
        )
        peers.ask_all("take_header", as_kind("parameters", header.state_dict()), round_)

    @operation
    def take_header(self, message: Message) -> None:
        self.copy.layer[3].load_state_dict(message.under("parameters"))
        self.copy.train(self.copy.own_loss)

    def messages(self) -> Exchanges:
        weight = Shape((classes := len(self.node.classes), self.options.width))
        header = {"parameters/weight": weight, "parameters/bias": Shape((classes,))}
        return {"take_header": Exchange(header, rounds=self.options.rounds)}
