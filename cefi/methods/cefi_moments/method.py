"""Each participant sends one message, gets the sum of all, and works out a linear classifier.

In a whitened view, `count + view(s) . class sum` is a least-squares estimate of count x density
ratio at the shared sample s. As weights on the shared set, these carry a peer's class means into
the origin's own features.
"""

from typing import Any

import torch
from torch import Tensor, nn

from cefi.methods.cefi_moments.pool import Pool
from cefi.methods.cefi_moments.spec import SPEC
from cefi.methods.common.additive import FEWEST_RECORDS, MEMBERS, SCATTER, SUMS, VIEW, Additive
from cefi.methods.common.confidence import temperature_for
from cefi.methods.common.discriminant import class_sums, discriminant, means, scatter
from cefi.methods.common.lifted_view import view_of
from cefi.methods.common.spec import MomentsSettings
from cefi.methods.rules import as_array
from cefi.models.training import infer
from cefi.protocol.guard import SIZE, TEXT, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors, as_kind, from_json, to_json, under
from cefi.protocol.method import POOLED_COUNTS, TEMPERATURE, operation, union
from cefi.protocol.peers import Peers

OWN, TOLD, POOL = "own", "told", "pool"  # a node's pools: exact, as it was sent, and everyone's


class Moments(Additive):
    Options = MomentsSettings
    options: MomentsSettings
    spec = SPEC
    sends, shaping = "class sums", ("components", "ridge", "lift", "lifted_ridge")
    answers_with = (POOLED_COUNTS, TEMPERATURE)

    def fit(self, peers: Peers) -> None:
        self.settings.defence.check_for_sums()
        replies = peers.ask(dict.fromkeys(self.newcomers(peers), Message("tell_means")))
        first, *others = (self._read(reply.tensors) for reply in replies.values())
        pool = first.plus([*others, self._kept(POOL)] if self.founders else others)
        about = {"sizes": torch.tensor(len(peers.members)), "digests": from_json(pool.digest())}
        peers.ask_all("learn_means", pool.tensors() | about)

    @operation
    def tell_means(self, message: Message) -> Tensors:
        node, me, records = self.node, self.node.me, self.node.me.records()
        view = view_of(node.shared_features, me.has_learnt_features, self.options)
        shared, own = infer(view, node.shared_features), infer(view, me.features(records.inputs))
        counts, sums = class_sums(own, records.labels, len(me.classes))
        node.layers["view"] = view
        within = scatter(own, records.labels, means(counts, sums))
        node.tensors = {VIEW: shared, SUMS: sums, SCATTER: within}
        exact = self._pool(counts, sums, torch.ones_like(counts))
        if self.settings.privacy.epsilon:
            sent = self.private_message(own, lambda n, sums: self._message(n, sums, n > 0))
        else:
            is_told = counts >= FEWEST_RECORDS
            sent = self._message(counts * is_told, sums * is_told[:, None], torch.ones_like(counts))
        node.tensors |= as_kind(OWN, exact.tensors()) | as_kind(TOLD, self._read(sent).tensors())
        return sent

    def _message(self, counts: Tensor, sums: Tensor, is_named: Tensor) -> Tensors:
        told = self._pool(counts, sums, is_named.double()).plus([])  # sorted, less the unnamed
        sent = {name: value for name, value in told.tensors().items() if name != "holders"}
        return {k: v.float() if v.is_floating_point() else v for k, v in sent.items()}

    def _pool(self, counts: Tensor, sums: Tensor, holders: Tensor) -> Pool:
        """Rounded as it is sent, so that just that can be subtracted."""
        scores = counts + self.node.tensors[VIEW].double() @ sums.T
        return Pool(self.node.me.classes, counts.float().double(), holders, scores.float().double())

    @operation
    def learn_means(self, message: Message) -> None:
        self._solve(self._read(message.tensors), message["sizes"])
        self.node.fit = to_json(message["digests"])

    def withdraw(self, position: int, kept: Tensors) -> None:
        gone = self._read(under(TOLD, kept))
        self._solve(self._kept(POOL).minus(gone), self.node.tensors[MEMBERS] - 1)
        self.node.fit = gone.digest(after=str(self.node.fit))

    def _solve(self, pool: Pool, members: Tensor) -> None:
        node, settings, shared = self.node, self.options, self.shared_view.double()
        classes = union([pool.classes, node.me.classes])
        peers, own = (p.over(classes) for p in (pool.minus(self._kept(TOLD)), self._kept(OWN)))
        node.classes = classes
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

    def _read(self, tensors: Tensors) -> Pool:
        return Pool.of(tensors, len(self.shared_view), self.node.processor)

    def _kept(self, kind: str) -> Pool:
        return self._read(under(kind, self.node.tensors))

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        layers = self.node.layers
        return infer(nn.Sequential(layers["view"], layers["output"]), self.node.me.features(inputs))

    def messages(self) -> Exchanges:
        def means(dtype: torch.dtype) -> dict[str, Shape]:
            """Declares the tensors for the classes that a message names, which may be none."""
            return {
                "class_names": TEXT,
                "class_counts": Shape(("C",), dtype, least=0, optional=True),
                "scores": Shape((self.node.agreed.shared_size, "C"), dtype, optional=True),
            }

        holders = Shape(("C",), torch.float64, least=1, optional=True)
        about = {"holders": holders, "sizes": SIZE, "digests": TEXT}
        return {
            "tell_means": Exchange(reply=means(torch.float32)),
            "learn_means": Exchange(means(torch.float64) | about),
        }
