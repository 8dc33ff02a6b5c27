from typing import Any

from cefi.core.errors import CefiError
from cefi.methods.common.own_models import OwnModels
from cefi.methods.edge_ensemble.spec import SPEC
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers

COMPARED_ROWS = 2  # of the shared set, to see that encoders are the same


class EdgeEnsemble(OwnModels):
    """An ensemble of tails on one common encoder, to which a query's features are sent."""

    spec = SPEC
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

    def messages(self) -> Exchanges:
        def classify(_: int) -> Exchange:
            return self.classifying("features", Shape(("N", self.node.shared_features.shape[1])))

        shown = Exchange(reply={"features": Shape((COMPARED_ROWS, "D"))})
        return {"show_features": shown, "classify": classify}
