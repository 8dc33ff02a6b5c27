from typing import Any

from torch import Tensor

from cefi.core.storage import Array
from cefi.methods.rules import as_array
from cefi.methods.solo.spec import SPEC
from cefi.protocol.method import Answer, Method
from cefi.protocol.peers import Peers


class Solo(Method):
    spec = SPEC

    def fit(self, peers: Peers) -> None:
        """Does nothing, since there is nothing to learn."""

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        return self.node.spread(self.node.me.logits(inputs))

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return as_array(self.node.class_counts)
