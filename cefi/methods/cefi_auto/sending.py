"""All that a member sends under the default method, and the noise that hides its records."""

import hashlib
import warnings
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from cefi.core.errors import CefiError, CefiWarning
from cefi.core.rows import digest_of_records
from cefi.core.settings import CommonSettings
from cefi.methods.cefi_auto.claims import Claims, Site
from cefi.methods.cefi_auto.spec import AutoSettings
from cefi.methods.cefi_auto.view import view_of
from cefi.methods.cefi_auto.votes import Votes
from cefi.methods.common.additive import FEWEST_RECORDS, Additive
from cefi.methods.common.copies import counted
from cefi.methods.common.discriminant import class_sums, means
from cefi.methods.common.noise import normal_from
from cefi.models.training import infer
from cefi.protocol.guard import SIZE, TEXT, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.node import Node
from cefi.protocol.participant import StandIns
from cefi.protocol.peers import Peers

MADE_UP_ROWS = 2000
LONGEST = 2  # times the median record's length


def made_up_rows(members: int) -> int:
    """The most that each of them makes up."""
    return max(FEWEST_RECORDS, MADE_UP_ROWS // members)


def drawn_in(own: Tensor, shared: Tensor) -> Tensor:
    """One wild record, such as a cell of 9999, would be all of its class's mean."""
    lengths = own.norm(dim=1, keepdim=True)
    limit = LONGEST * max(float(lengths.median()), float(shared.norm(dim=1).median()))
    drawn: Tensor = own * (limit / lengths.clamp(min=1e-12)).clamp(max=1)
    return drawn


class Sending(Additive):
    options: AutoSettings
    sends = "class means"

    def __init__(self, node: Node, settings: CommonSettings, options: AutoSettings) -> None:
        super().__init__(node, settings, options)
        if node.me.shared is not None:
            # A conversion reads its records, so no epsilon could cover it.
            node.me.match_units(may_convert=not settings.privacy.epsilon)

    def open(self, peers: Peers) -> None:
        if self.node.me.shared is None:
            most = torch.tensor(made_up_rows(len(peers.members)))
            replies = peers.ask_all("make_up", {"sizes": most}).items()
            tables = {f"{name}/{k}": v for k, reply in replies for name, v in reply.tensors.items()}
            peers.ask_all("adopt", tables)

    @operation
    def make_up(self, message: Message) -> Tensors:
        return self.node.me.make_up(min(int(message["sizes"]), MADE_UP_ROWS), self.options.noise)

    @operation
    def adopt(self, message: Message) -> None:
        rows, columns = message.under("made_up"), message.under("columns")
        if rows.keys() != columns.keys():
            raise CefiError("made-up rows have come without their columns")
        order = sorted(rows, key=int)
        self.node.me.adopt([{"made_up": rows[k], "columns": columns[k]} for k in order])

    @cached_property
    def _shared_digests(self) -> list[bytes]:
        return list(self.node.me.digests(self.node.me.shared))

    @cached_property
    def shared_order(self) -> list[int]:
        """The shared samples' places, in an order that is the same however they were given."""
        return sorted(range(len(self._shared_digests)), key=self._shared_digests.__getitem__)

    def claims_of(self, counts: Tensor, sums: Tensor) -> Claims:
        """In a whitened view, `view(s) . mean` is a least-squares estimate of the density ratio."""
        scores = self.shared_view.double() @ means(counts, sums).T
        return Claims([Site(self.node.me.classes)], counts.float(), scores.float())

    def message_of_records(self, view: Tensor) -> Tensors:
        """Gives the message of a member whose records have this `view`, `[N, D]`."""
        me = self.node.me
        if self.settings.privacy.epsilon:
            # Not drawn in: under an epsilon, no record may bear on how another is cut.
            return self.private_message(
                view, lambda counts, sums: self.claims_of(counts, sums).only(counts > 0).tensors()
            )
        shows_model = me.has_model and me.score_columns
        if not shows_model and (stand_ins := me.stand_ins()):
            return self._message_of_stand_ins(stand_ins)
        records, shared = me.records(), self.shared_view.double()
        digests = list(me.digests(records.inputs))
        rows = self._counted(digests)
        if not len(rows):
            return self._nothing()
        labels = records.labels[rows]
        if shows_model:  # any mean in this view would carry its model's exact scores
            counts = labels.bincount(minlength=len(me.classes)).to(shared)
            return self._message_of_votes(counts, are_records=True)
        counts, sums = class_sums(drawn_in(view[rows], shared), labels, len(me.classes))
        told = digest_of_records((digests[row] for row in rows.tolist()), labels.tolist())
        draws = self._draws(me.digest_of_records(), told, len(counts))
        noise = self.options.noise * (counts / len(shared)).sqrt()[:, None] * (draws.T @ shared)
        return self.claims_of(counts, sums + noise).only(counts > 0).tensors()

    def _counted(self, digests: list[bytes]) -> Tensor:
        """Gives the places of the records that are no copies, in the classes that may be told."""
        me, records = self.node.me, self.node.me.records()
        features, labels = me.features(records.inputs).cpu().numpy(), records.labels
        rows = torch.tensor(counted(features, labels.cpu().numpy(), digests), device=labels.device)
        for label in labels[rows].unique().tolist():
            is_own = labels[rows] == label
            rows = rows if me.are_many_persons(rows[is_own]) else rows[~is_own]
        return rows

    def _draws(self, source: bytes, told: bytes, classes: int) -> Tensor:
        """Counts a release, and gives its secret normal draws `[S, classes]`.

        The same message gets the same draws, and any other gets new ones. So neither the mean of
        repeated messages nor the difference of two is free of noise.

        Args:
            source: a digest of the private data, whose releases are limited.
            told: a digest of that part of them which the message is made from.
        """
        me, order = self.node.me, self.shared_order
        # The view stands for the head.
        head = self._rounded(self.shared_view.double().norm(dim=1, keepdim=True))
        about = repr([self.options.noise, me.classes, head]).encode()
        samples = b"".join(self._shared_digests[place] for place in order)
        release = hashlib.sha256(told + samples + about).digest()
        me.disclose(source, release)
        draws = normal_from(me.secret + release, torch.Size([len(order), classes]))
        return draws[torch.tensor(order).argsort()].to(self.shared_view.device)

    def _message_of_stand_ins(self, stand_ins: StandIns) -> Tensors:
        """They have their noise already, so a message on any made-up set tells nothing new."""
        if not len(stand_ins.labels):
            return self._nothing()
        view, counts = infer(self.node.layers["view"], stand_ins.features), stand_ins.counts
        own = drawn_in(view, self.shared_view.double())
        centres = means(*class_sums(own, stand_ins.labels, len(counts)))
        return self.claims_of(counts, counts[:, None] * centres).only(counts > 0).tensors()

    def _nothing(self) -> Tensors:
        return Claims([Site([])], self.shared_view[0, :0], self.shared_view[:, :0]).tensors()

    def claims_of_model(self) -> Claims:
        """Gives the exact claims of a member that has no labelled data, from its model's scores."""
        me = self.node.me
        counts, votes = me.class_counts.to(self.shared_view), Votes.of(me.logits(me.shared))
        if (counts == 1).all():  # it has stated none, and its classes may be far from even
            counts = votes.rough_counts.float()
        return Claims([Site(me.classes, from_model=True)], counts, (votes.ratios - 1).float())

    def message_of_model(self) -> Tensors:
        """Gives the message of a member that has no labelled data."""
        me = self.node.me
        if not me.has_model:
            return self._nothing()
        counts = self.claims_of_model().counts
        if (counts > 1).any():
            return self._message_of_votes(counts * (counts >= FEWEST_RECORDS), are_records=True)
        is_told = Votes.of(me.logits(me.shared)).are_common()
        if withheld := [me.classes[c] for c in ((counts > 0) & ~is_told).nonzero()[:, 0].tolist()]:
            warnings.warn(
                f"device {self.node.position} tells nothing of the classes {withheld}, which its "
                "model finds so rare that each may rest on one record. Give it data, or "
                "class_counts that count its records.",
                CefiWarning,
                stacklevel=1,
            )
        return self._message_of_votes(counts * is_told, are_records=False)

    def _message_of_votes(self, counts: Tensor, are_records: bool) -> Tensors:
        """Tells the noisy class means of the shared samples, as its model weighs them.

        Exact scores would give a linear model's weights away, and with them its records.

        Args:
            counts: `[own classes]`, 0 for a class that is withheld.
            are_records: whether they count records, and are not mere shares.
        """
        me, is_told = self.node.me, counts > 0
        if not is_told.any():
            return self._nothing()
        # A withheld class is dropped first, or the others' probabilities would show it.
        logits, counts = me.logits(me.shared)[:, is_told], counts[is_told]
        votes, model = Votes.of(logits), repr(self._rounded(logits.softmax(1))).encode()
        source = me.digest_of_records() if me.has_records else model
        draws = self._draws(source, model + repr(counts.tolist()).encode(), len(counts))
        scores = votes.noisy_scores(draws, self.options.noise, counts if are_records else None)
        if (view := self._view_without_scores()) is not None:
            scores = view @ (view.T @ scores) / len(view)
        classes = [me.classes[c] for c in is_told.nonzero()[:, 0].tolist()]
        return Claims([Site(classes, from_model=True)], counts.float(), scores.float()).tensors()

    def _view_without_scores(self) -> Tensor | None:
        """Gives a view of the shared set by its head alone, unless that shows nothing."""
        me, features = self.node.me, self.node.shared_features
        if not me.score_columns:
            return self.shared_view.double()
        features = features[:, : -me.score_columns]
        if (features == features[0]).all():
            return None
        layer, _ = view_of(features[self.shared_order], me.has_learnt_features)
        return infer(layer, features).double()

    def _rounded(self, values: Tensor) -> list[str]:
        """Sums `[S, K]` values up in a few digits, since a processor may vary in the last bits."""
        parts = values[self.shared_order].double().square().tensor_split(4)
        return [f"{total:.3e}" for part in parts for total in part.sum(0).tolist()]

    def messages(self) -> Exchanges:
        agreed = self.node.agreed
        if agreed.shared_size:
            return {}
        tables = {n: shape for k in range(agreed.members) for n, shape in _table(f"/{k}").items()}
        return {"make_up": Exchange({"sizes": SIZE}, _table()), "adopt": Exchange(tables)}


def _table(ending: str = "") -> dict[str, Shape]:
    sides = range(1, MADE_UP_ROWS + 1), f"D{ending}"
    rows = Shape(sides, torch.float64, optional=True, may_be_missing=True)
    return {f"made_up{ending}": rows, f"columns{ending}": replace(TEXT, optional=True)}
