"""Each participant sends one message, gets the sum of all, and works out a linear classifier.

In a whitened view, `count + view(s) . class sum` is a least-squares estimate of count x density
ratio at the shared sample s. As weights on the shared set, these carry a peer's class means into
the origin's own features.
"""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError, CefiWarning
from cefi.methods.confidence import temperature_for
from cefi.methods.discriminant import class_sums, discriminant, means, scatter
from cefi.methods.moments.pool import Pool
from cefi.methods.moments.privacy import Mechanism, private_sums
from cefi.methods.moments.view import view_of
from cefi.methods.rules import as_array
from cefi.methods.stored_layers import blank_for
from cefi.models.training import infer
from cefi.protocol.messages import Message, Tensors, as_kind, from_json, to_json, under
from cefi.protocol.method import POOLED_COUNTS, TEMPERATURE, AnswersAlone, operation, union
from cefi.protocol.peers import Peers

MEMBERS, VIEW, SCATTER, SUMS = "members", "shared_view", "own_scatter", "own_sums"
OWN, TOLD, POOL = "own", "told", "pool"  # a node's pools: exact, as it was sent, and everyone's


class Moments(AnswersAlone):
    """Attributes:
    newcomers: at the coordinator of a fit that has been restored, those who join it.
    """

    newcomers: list[int] | None = None

    def open(self, peers: Peers) -> None:
        """The usual greeting would tell which classes a participant holds."""

    def close(self, peers: Peers) -> None:
        """The usual digest of its layers would tell of its private data."""

    def fit(self, peers: Peers) -> None:
        self.settings.defence.check_for_sums()
        asked = peers.members if self.newcomers is None else self.newcomers
        replies = peers.ask(dict.fromkeys(asked, Message("tell_means")))
        first, *others = (self._read(reply.tensors) for reply in replies.values())
        pool = first.plus(others if self.newcomers is None else [*others, self._kept(POOL)])
        about = {"sizes": torch.tensor(len(peers.members)), "digests": from_json(pool.digest())}
        peers.ask_all("learn_means", pool.tensors() | about)

    @operation
    def tell_means(self, message: Message) -> Tensors:
        node, me, records = self.node, self.node.me, self.node.me.records()
        view = view_of(node.shared_features, me.has_learnt_features, self.settings.moments)
        shared, own = infer(view, node.shared_features), infer(view, me.features(records.inputs))
        counts, sums = class_sums(own, records.labels, len(me.classes))
        node.layers["view"] = view
        within = scatter(own, records.labels, means(counts, sums))
        node.tensors = {VIEW: shared, SUMS: sums, SCATTER: within}
        exact = self._pool(counts, sums, torch.ones_like(counts))
        told = self._private(own, exact) if self.settings.privacy.epsilon else exact
        told = told.plus([])  # sorted, and without what is withheld
        node.tensors |= as_kind(OWN, exact.tensors()) | as_kind(TOLD, told.tensors())
        sent = {name: value for name, value in told.tensors().items() if name != "holders"}
        return {
            k: value.float() if value.is_floating_point() else value for k, value in sent.items()
        }

    def _pool(self, counts: Tensor, sums: Tensor, holders: Tensor) -> Pool:
        """Rounded as it is sent, so that just that can be subtracted."""
        scores = counts + self.node.tensors[VIEW].double() @ sums.T
        return Pool(self.node.me.classes, counts.float().double(), holders, scores.float().double())

    def _private(self, own: Tensor, exact: Pool) -> Pool:
        me, privacy = self.node.me, self.settings.privacy
        assert privacy.epsilon
        if not me.has_public_head:
            _warn(
                f"the head of device {self.node.position} may have seen its private data, and then "
                "privacy.epsilon guarantees nothing. If it has not, give it public_head=True."
            )
        mechanism = Mechanism.of(privacy.epsilon, privacy.delta)
        counts, sums = private_sums(
            mechanism, own, me.records().labels, len(me.classes), self.node.tensors[VIEW], me.secret
        )
        is_withheld = ((exact.counts > 0) & (counts == 0)).tolist()
        if withheld := [c for c, is_so in zip(me.classes, is_withheld, strict=True) if is_so]:
            _warn(
                f"device {self.node.position} tells nothing of the classes {withheld}: at this "
                f"epsilon, a class needs more than about {mechanism.threshold:.0f} records"
            )
        return self._pool(counts, sums, (counts > 0).double())

    @operation
    def learn_means(self, message: Message) -> None:
        if "view" not in self.node.layers:
            raise CefiError("it has not been asked for its means yet")
        self._solve(self._read(message.tensors), message["sizes"])
        self.node.fit = to_json(message["digests"])

    def withdraw(self, leavers: Tensors) -> None:
        """Answer as if the one that kept these tensors had never taken part."""
        gone = self._read(under(TOLD, leavers))
        self._solve(self._kept(POOL).minus(gone), self.node.tensors[MEMBERS] - 1)
        self.node.fit = gone.digest(after=str(self.node.fit))

    def can_be_joined(self, members: int) -> bool:
        """Whether a restored fit is of so many, and of the shared set that the node has now."""
        now, then = infer(self.node.layers["view"], self.node.shared_features), self._shared
        is_same = now.shape == then.shape and torch.allclose(now.double(), then, atol=1e-2)
        return is_same and int(self.node.tensors[MEMBERS]) == members

    def _solve(self, pool: Pool, members: Tensor) -> None:
        node, settings, shared = self.node, self.settings.moments, self._shared
        classes = union([pool.classes, node.me.classes])
        peers, own = (p.over(classes) for p in (pool.minus(self._kept(TOLD)), self._kept(OWN)))
        node.classes = classes
        vars(node).pop("columns", None)  # the classes may have changed
        own_sums = shared.new_zeros(len(classes), shared.shape[1])
        own_sums[node.columns] = node.tensors[SUMS]

        counts = peers.counts + own.counts
        carried = means(counts, own_sums + peers.scores.T @ shared / len(shared))
        # Carried means hold whatever the shared set is. Those of the samples that look like a
        # class are sharper, where there are any.
        posteriors = (peers.scores + own.scores) / counts.sum()
        likes = (settings.sharpening * (counts > 0).sum() * posteriors).where(
            counts > 0, -torch.inf
        )
        likes = likes.softmax(1)
        found = means(own.counts + likes.sum(0), own_sums + likes.T @ shared)
        residuals = shared - likes @ found
        within = node.tensors[SCATTER] + residuals.T @ residuals
        covariance = within / (own.counts.sum() + len(shared))
        centres = carried.lerp(found, settings.found_share)
        layer = node.layers["output"] = discriminant(
            counts, centres, covariance, settings.shrinkage
        )

        logits = infer(layer, shared.float())
        agreement = (logits.argmax(1) == posteriors.argmax(1)).double().mean().item()
        accuracy = min(agreement, likes.amax(1).mean().item())  # each of the two is too hopeful
        temperature = torch.tensor(temperature_for(as_array(logits), accuracy))
        node.tensors = {k: v for k, v in node.tensors.items() if not k.startswith(f"{POOL}/")}
        node.tensors |= as_kind(POOL, pool.tensors())
        node.tensors |= {MEMBERS: members, POOLED_COUNTS: counts.float(), TEMPERATURE: temperature}

    @property
    def _shared(self) -> Tensor:
        return self.node.tensors[VIEW].double()

    def _read(self, tensors: Tensors) -> Pool:
        return Pool.of(tensors, len(self.node.tensors[VIEW]), self.node.processor)

    def _kept(self, kind: str) -> Pool:
        return self._read(under(kind, self.node.tensors))

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        layers = self.node.layers
        return infer(nn.Sequential(layers["view"], layers["output"]), self.node.me.features(inputs))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return blank_for(state)


def _warn(text: str) -> None:
    warnings.warn(text, CefiWarning, stacklevel=1)
