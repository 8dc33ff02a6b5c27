from typing import Any

from cefi.methods.common.own_models import OwnModels
from cefi.methods.input_sharing.spec import SPEC
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation


class InputSharing(OwnModels):
    """An ensemble in which every participant sees the query itself."""

    spec = SPEC

    def request(self, inputs: Any) -> Tensors:
        return {"input": self.node.me.packed(inputs)}

    @operation
    def classify(self, message: Message) -> Tensors:
        me = self.node.me
        return {"logits": self.node.spread(me.logits(me.unpacked(message["input"])))}

    def messages(self) -> Exchanges:
        def classify(_: int) -> Exchange:
            like = self.node.me.packed(self.node.me.shared)
            raw = Shape(("N", *like.shape[1:]), like.dtype, may_be_missing=True)
            return self.classifying("input", raw)

        return {"classify": classify}
