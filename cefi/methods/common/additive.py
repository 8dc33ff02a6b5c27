"""Methods of one message from each member, so that one can join or leave with no new fit."""

import warnings
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError, CefiWarning
from cefi.methods.common.noise import Mechanism, counted_under_epsilon, private_sums
from cefi.methods.common.stored_layers import blank_for
from cefi.models.training import infer
from cefi.protocol.abilities import Withdrawing
from cefi.protocol.messages import Tensors, to_json
from cefi.protocol.method import Method
from cefi.protocol.participant import Label, MessageForm
from cefi.protocol.peers import Peers

MEMBERS, VIEW, SCATTER, SUMS = "members", "shared_view", "own_scatter", "own_sums"
FEWEST_RECORDS = 5  # of which any statistic is sent; the mean of one record is that record


def class_names(tensors: Tensors) -> list[Label]:
    try:
        classes = to_json(tensors["class_names"])
    except ValueError:
        classes = None
    if not isinstance(classes, list) or not all(isinstance(c, int | str) for c in classes):
        raise CefiError("a participant's class names are no list of names")
    return classes


class Additive(Method, Withdrawing):
    """Each keeps the layer `view`, which whitens its features, and its view of the shared set.

    Attributes:
        sends: a lasting name for its message, under which a spent epsilon is recorded.
        shaping: the names of the options that change its message under an epsilon.
    """

    sends: ClassVar[str]
    shaping: ClassVar[tuple[str, ...]] = ()

    def open(self, peers: Peers) -> None:
        """Skips the usual greeting, which would tell which classes a participant holds."""

    def close(self, peers: Peers) -> None:
        """Skips the usual digest of the layers, which would tell of private data."""

    def newcomers(self, peers: Peers) -> list[int]:
        return list(peers.members)[len(self.founders or ()) :]

    def can_be_joined(self, members: int) -> bool:
        now, then = infer(self.node.layers["view"], self.node.shared_features), self.shared_view
        is_same = now.shape == then.shape and torch.allclose(now, then, atol=1e-2)
        return is_same and int(self.node.tensors[MEMBERS]) == members

    @property
    def shared_view(self) -> Tensor:
        if VIEW not in self.node.tensors:
            raise CefiError("it has not been asked for its means yet")
        return self.node.tensors[VIEW]

    def private_message(
        self, own: Tensor, message_of: Callable[[Tensor, Tensor], Tensors]
    ) -> Tensors:
        """Under an epsilon: `message_of` the noisy counts and sums of `own`, its records' view."""
        node, me, privacy = self.node, self.node.me, self.settings.privacy

        def draw() -> Tensors:
            assert privacy.epsilon
            mechanism, labels = Mechanism.of(privacy.epsilon, privacy.delta), me.records().labels
            rows = self._once_each()
            counts, sums = private_sums(
                mechanism, own[rows], labels[rows], len(me.classes), self.shared_view, me.secret
            )
            if withheld := [me.classes[c] for c in labels.unique().tolist() if not counts[c]]:
                warnings.warn(
                    f"device {node.position} tells nothing of the classes {withheld}: at this "
                    f"epsilon, a class needs more than about {mechanism.threshold:.0f} records",
                    CefiWarning,
                    stacklevel=1,
                )
            return message_of(counts, sums)

        form = MessageForm(self.sends, self.options.model_dump(), self.shaping)
        try:
            return {k: v.to(node.processor) for k, v in me.release(form, privacy, draw).items()}
        except CefiError as error:
            raise CefiError(f"device {node.position}: {error}") from error

    def _once_each(self) -> list[int]:
        """Gives the places of its records, less their exact copies."""
        me, records = self.node.me, self.node.me.records()
        parts = me.features(records.inputs), records.labels, self.node.shared_features
        features, labels, shared = (part.cpu().numpy() for part in parts)
        return counted_under_epsilon(features, labels, list(me.digests(records.inputs)), shared)

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return blank_for(state)
