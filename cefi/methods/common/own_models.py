"""Ensembles of the members' own models, to which a query goes in some form."""

from abc import abstractmethod
from typing import Any

from torch import Tensor

from cefi.methods.ensemble import Ensemble
from cefi.protocol.guard import Exchange, Exchanges
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class OwnModels(Ensemble):
    """An ensemble that trains nothing. A subclass's operation `classify` answers its `request`."""

    def fit(self, peers: Peers) -> None:
        peers.ask_all("score_shared_set")

    @operation
    def score_shared_set(self, message: Message) -> None:
        self.node.tensors["shared_logits"] = self.node.shared_logits

    @abstractmethod
    def request(self, inputs: Any) -> Tensors:
        """Gives what goes to every member for these queries."""

    def poll(self, inputs: Any, peers: Peers) -> dict[int, Tensor]:
        message = Message("classify", self.request(inputs), read_only=True)
        replies = peers.ask(dict.fromkeys(peers.members, message))
        return {member: reply["logits"] for member, reply in replies.items()}

    def messages(self) -> Exchanges:
        return {"score_shared_set": Exchange()}
