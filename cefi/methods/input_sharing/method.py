from typing import Any

from torch import Tensor

from cefi.methods.ensemble import Ensemble
from cefi.methods.input_sharing.spec import SPEC
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class InputSharing(Ensemble):
    """Every participant sees the query itself."""

    spec = SPEC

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

    def messages(self) -> Exchanges:
        def classify(_: int) -> Exchange:
            like = self.node.me.packed(self.node.me.shared)
            raw = Shape(("N", *like.shape[1:]), like.dtype, may_be_missing=True)
            return self.classifying("input", raw)

        return {"score_shared_set": Exchange(), "classify": classify}
