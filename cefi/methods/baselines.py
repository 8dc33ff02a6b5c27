"""What the paper compares with: answering alone, and answering together without privacy."""

from typing import Any

from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.methods.ensemble import Ensemble
from cefi.methods.rules import as_array
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import Answer, Method, operation
from cefi.protocol.peers import Peers

COMPARED_ROWS = 2  # of the shared set, to see that encoders are the same


class Solo(Method):
    cooperates = rests_on_shared_set = False

    def fit(self, peers: Peers) -> None:
        """There is nothing to learn."""

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        return self.node.spread(self.node.me.logits(inputs))

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return as_array(self.node.class_counts)


class InputSharing(Ensemble):
    """Every participant sees the query itself."""

    rests_on_shared_set = False

    def fit(self, peers: Peers) -> None:
        peers.ask_all("score_shared_set")

    @operation
    def score_shared_set(self, message: Message) -> None:
        self.node.tensors["shared_logits"] = self.node.shared_logits

    def request(self, inputs: Any) -> Tensors:
        return {"input": self.node.me.packed(inputs)}

    def poll(self, inputs: Any, peers: Peers) -> dict[int, Tensor]:
        message = Message("classify", self.request(inputs), read_only=True)
        replies = peers.ask(dict.fromkeys(peers.members, message))
        return {member: reply["logits"] for member, reply in replies.items()}

    @operation
    def classify(self, message: Message) -> Tensors:
        me = self.node.me
        return {"logits": self.node.spread(me.logits(me.unpacked(message["input"])))}


class EdgeEnsemble(InputSharing):
    """All have one encoder, so the query's features can stand for it."""

    rule = "soft_vote"

    def fit(self, peers: Peers) -> None:
        super().fit(peers)
        first, *others = (reply["features"] for reply in peers.ask_all("show_features").values())
        for features in others:
            if features.shape != first.shape or (features - first).norm() > 1e-3 * first.norm():
                raise CefiError("edge_ensemble needs all the devices to have the same head")

    @operation
    def show_features(self, message: Message) -> Tensors:
        return {"features": self.node.shared_features[:COMPARED_ROWS]}

    def request(self, inputs: Any) -> Tensors:
        return {"features": self.node.me.features(inputs)}

    @operation
    def classify(self, message: Message) -> Tensors:
        return {"logits": self.node.spread(self.node.me.classify(message["features"]))}
