"""Each member sends one message and gets everybody's. All the rest happens at the origin."""

import hashlib
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cefi.core.storage import Array
from cefi.core.thinning import thinned
from cefi.methods.cefi_auto.claims import Claims, joined
from cefi.methods.cefi_auto.hedge import TINY, Hedge
from cefi.methods.cefi_auto.mixture import Components, Mixture, OwnMoments
from cefi.methods.cefi_auto.screening import REASONS, screen
from cefi.methods.cefi_auto.sending import Sending, drawn_in
from cefi.methods.cefi_auto.spec import SPEC, AutoSettings
from cefi.methods.cefi_auto.view import PROFILES, view_of
from cefi.methods.common.additive import MEMBERS, SCATTER, SUMS, VIEW
from cefi.methods.common.discriminant import class_sums, means, scatter
from cefi.methods.rules import as_array
from cefi.models.training import infer
from cefi.protocol.abilities import Adapting, Screening
from cefi.protocol.guard import TEXT, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors, as_kind, from_json, to_json, under
from cefi.protocol.method import Answer, operation, union
from cefi.protocol.peers import Peers

OWN, ALL = "own", "claims"  # a node's claims: its exact ones, and everybody's as they were sent
PROFILE, SHARE, CALIBRATION = "profile", "own_share", "calibration"
COMPONENTS, WEIGHTS, SCREENING = "components", "weights", "screening"
UNCALIBRATED = (4.0, 4.0)  # the temperature and the margin of an origin without data
BATCH = 2048


class Auto(Sending, Adapting, Screening):
    Options = AutoSettings
    options: AutoSettings
    spec = SPEC
    adapts = (SHARE,)
    answers_with = (COMPONENTS, WEIGHTS, CALIBRATION, SHARE)

    def fit(self, peers: Peers) -> None:
        self.settings.defence.check_for_sums()
        replies = peers.ask(dict.fromkeys(self.newcomers(peers), Message("tell_claims")))
        earlier = self._earlier(peers).by_position() if self.founders else {}
        parts = [(now, earlier[then]) for now, then in enumerate(self.founders or ())]
        parts += [(k, Claims.of(reply.tensors, self.shared_view)) for k, reply in replies.items()]
        # The leader names the fit, since under a defence each gets other numbers.
        claims = joined(parts)
        named = claims.tensors() | {"digests": from_json(claims.digest())}
        told = Message("learn_claims", named, read_only=True)
        peers.ask(dict.fromkeys(peers.members, told))

    def _earlier(self, peers: Peers) -> Claims:
        """Of the fit that is being joined. A newcomer that leads has them from one founder."""
        founders = list(peers.members)[: len(self.founders or ())]
        holder = self.node.position if self.node.position in founders else founders[0]
        told = peers.ask({holder: Message("recall_claims")})[holder]
        return Claims.of(told.tensors, self.shared_view)

    @operation
    def recall_claims(self, message: Message) -> Tensors:
        return under(ALL, self.node.tensors)

    @operation
    def tell_claims(self, message: Message) -> Tensors:
        node, me = self.node, self.node.me
        ordered = node.shared_features[self.shared_order]
        node.layers["view"], profile = view_of(ordered, me.has_learnt_features)
        shared = infer(node.layers["view"], node.shared_features)
        node.tensors = {VIEW: shared, PROFILE: torch.tensor(PROFILES.index(profile))}
        if me.has_records:
            own, told = self._from_records()
        else:
            own, told = self.claims_of_model(), self.message_of_model()
        node.tensors |= as_kind(OWN, own.only(own.counts > 0).tensors())
        return told

    def _from_records(self) -> tuple[Claims, Tensors]:
        """Keeps the exact moments of its records. Gives its exact claims, and its message."""
        node, me = self.node, self.node.me
        view, labels = self._own_view(), me.records().labels
        own = drawn_in(view, self.shared_view.double())
        counts, sums = class_sums(own, labels, len(me.classes))
        node.tensors[SUMS] = sums[counts > 0]
        node.tensors[SCATTER] = scatter(own, labels, means(counts, sums))
        return self.claims_of(counts, sums), self.message_of_records(view)

    def _own_view(self) -> Tensor:
        me = self.node.me
        return infer(self.node.layers["view"], me.features(me.records().inputs))

    @operation
    def learn_claims(self, message: Message) -> None:
        node, claims = self.node, Claims.of(message.tensors, self.shared_view)
        if SUMS in node.tensors:
            node.me.records()  # or a newcomer would go unscreened
        self._solve(claims)
        node.fit = to_json(message["digests"])

    def withdraw(self, position: int, kept: Tensors) -> None:
        parts = self._kept(ALL).by_position()
        self._solve(joined([(k, part) for k, part in parts.items() if k != position]))
        self.node.fit = hashlib.sha256(f"{self.node.fit} less {position}".encode()).hexdigest()[:32]

    def _solve(self, claims: Claims) -> None:
        node, kept = self.node, self.node.tensors
        peers = {k: part for k, part in claims.by_position().items() if k != node.position}
        node.classes = union([*(site.classes for site in claims.sites), node.me.classes])
        sample = self._sample()
        mixture = self._mixture(peers)
        if sample:
            likelihoods = mixture.left_out(*sample, mixture.told)
            labels = mixture.parts.classes[sample[1]]
            verdicts = screen(likelihoods, labels, mixture.parts, len(peers) + 1)[1:]
            kept[SCREENING] = torch.cat([verdicts.new_tensor([*peers])[:, None], verdicts], 1)
        elif SCREENING in kept:  # loaded without its data, it goes by its earlier verdicts
            kept[SCREENING] = kept[SCREENING][[int(row[0]) in peers for row in kept[SCREENING]]]
        if dropped := {int(row[0]) for row in kept.get(SCREENING, ()) if row[1]}:
            mixture = self._mixture({k: part for k, part in peers.items() if k not in dropped})

        parts = mixture.parts
        kept |= {COMPONENTS: torch.stack([parts.sites, parts.classes]), WEIGHTS: parts.weights}
        self._reset()
        kept.setdefault(CALIBRATION, torch.tensor(UNCALIBRATED))
        if sample:
            left_out = mixture.left_out(*sample, mixture.centres)
            kept[CALIBRATION] = torch.tensor(self.hedge.calibration(left_out, labels))
        node.layers["output"] = mixture.layer(float(kept[CALIBRATION][0]))
        kept.setdefault(SHARE, torch.tensor(self.options.own_share, dtype=torch.float64))
        node.tensors = {k: v for k, v in kept.items() if not k.startswith(f"{ALL}/")}
        node.tensors |= {MEMBERS: torch.tensor(len(claims.sites)), **as_kind(ALL, claims.tensors())}

    def _mixture(self, peers: dict[int, Claims]) -> Mixture:
        kept, position = self.node.tensors, self.node.position
        parts = Components.of(
            joined([(position, self._kept(OWN)), *peers.items()]), self.node.classes
        )
        own = OwnMoments(kept[SUMS], kept[SCATTER]) if SUMS in kept else None
        profile = PROFILES[int(kept[PROFILE])]
        return Mixture(parts, self.shared_view, own, profile, self.options.noise)

    def _sample(self) -> tuple[Tensor, Tensor] | None:
        """Some of its records' view, and their components. No record is stored with the layers."""
        me = self.node.me
        if not (me.has_records and SUMS in self.node.tensors):
            return None
        places = {str(c): k for k, c in enumerate(self._kept(OWN).sites[0].classes)}
        labels = me.records().labels
        components = labels.new_tensor([places.get(str(c), -1) for c in me.classes])[labels]
        rows = components.argsort(stable=True)  # so that thinning keeps the classes' shares
        rows = rows[components[rows] >= 0]
        own = drawn_in(self._own_view(), self.shared_view)
        return (own[thinned(rows)], components[thinned(rows)]) if len(rows) else None

    def _kept(self, kind: str) -> Claims:
        return Claims.of(under(kind, self.node.tensors), self.shared_view)

    def _reset(self) -> None:
        for name in ("hedge", "_expectation"):
            self.__dict__.pop(name, None)

    @cached_property
    def hedge(self) -> Hedge:
        sites, classes = self.node.tensors[COMPONENTS]
        members = torch.eye(len(self.node.classes), device=classes.device).double()[classes]
        return Hedge(members, self.node.tensors[WEIGHTS].double(), int((sites == 0).sum()))

    @cached_property
    def _expectation(self) -> tuple[float, float]:
        """The share of the own site's queries, and the margin in its favour."""
        share, usual = float(self.node.tensors[SHARE]), self.options.own_share
        return share, float(self.node.tensors[CALIBRATION][1]) * min(1, share / usual)

    def _opinions(self, inputs: Any) -> tuple[Tensor, Tensor]:
        """The components' logits, and the own model's probabilities."""
        node = self.node
        own = node.spread(node.me.logits(inputs)).double().softmax(1)
        view = infer(node.layers["view"], node.me.features(inputs), BATCH)
        return node.layers["output"](view).double(), own

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        return (self.hedge.probabilities(*self._opinions(inputs), *self._expectation) + TINY).log()

    @torch.no_grad()
    def adapt(self, inputs: Any) -> None:
        """Learns from unlabelled queries what share of them is of its own site."""
        share = self.hedge.share_of(*self._opinions(inputs), self.options.own_share)
        self.node.tensors[SHARE] = torch.tensor(share, dtype=torch.float64)
        self._reset()

    def screening(self) -> dict[int, tuple[str, float, float]] | None:
        if (rows := self.node.tensors.get(SCREENING)) is None:
            return None
        return {int(k): (REASONS[int(why)], alone, both) for k, why, alone, both in rows.tolist()}

    @property
    def foreign_share(self) -> float:
        return (1 - float(self.node.tensors[SHARE])) * (1 - self.hedge.own_weight)

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return as_array(self.hedge.mix(self._expectation[0]))

    def messages(self) -> Exchanges:
        members = self.node.agreed.members
        # `Claims` compares the shared set's size, which a made-up one gets only in the fit.
        claims = {
            "class_names": TEXT,
            "sites": Shape((range(1, members + 1), 3), torch.int64, least=0),
            "class_counts": Shape(("M",), least=0, optional=True),
            "scores": Shape(("S", "M"), optional=True),
        }
        declared = dict.fromkeys(("tell_claims", "recall_claims"), Exchange(reply=claims))
        return declared | {"learn_claims": Exchange(claims | {"digests": TEXT})}
