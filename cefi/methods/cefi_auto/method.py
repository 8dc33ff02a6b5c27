"""The default's fit. Each member sends one message, gets everybody's, and does the rest alone."""

import hashlib
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from cefi.core.thinning import thinned
from cefi.methods.cefi_auto.answering import (
    ALONE,
    CALIBRATION,
    COMPONENTS,
    HOME,
    SHARE,
    WEIGHTS,
    Answering,
)
from cefi.methods.cefi_auto.claims import Claims, joined
from cefi.methods.cefi_auto.drift import Drift
from cefi.methods.cefi_auto.home import Home
from cefi.methods.cefi_auto.learning import Learning
from cefi.methods.cefi_auto.mixture import Components, Mixture
from cefi.methods.cefi_auto.own_rows import Judges, Moments
from cefi.methods.cefi_auto.screening import REASONS, screen, screen_by_model
from cefi.methods.cefi_auto.sending import Sending, drawn_in
from cefi.methods.cefi_auto.spec import SPEC, AutoSettings
from cefi.methods.cefi_auto.view import PROFILES, view_of
from cefi.methods.common.additive import MEMBERS, SCATTER, SUMS, VIEW
from cefi.models.training import infer
from cefi.protocol.abilities import LearningAtHome, Screening
from cefi.protocol.guard import TEXT, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors, as_kind, from_json, to_json, under
from cefi.protocol.method import operation, union
from cefi.protocol.participant import Label
from cefi.protocol.peers import Peers

OWN, ALL = "own", "claims"  # a node's claims: its exact ones, and everybody's as they were sent
PROFILE, SCREENING = "profile", "screening"


class Auto(Sending, Answering, Screening, LearningAtHome):
    Options = AutoSettings
    options: AutoSettings
    spec = SPEC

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
        features = me.features(me.records().inputs)
        view = infer(node.layers["view"], features)
        drawn = drawn_in(view, self.shared_view.double())
        own = Moments.of(drawn, me.records().labels, len(me.classes))
        node.tensors |= {SUMS: own.sums[own.counts > 0], SCATTER: own.scatter}
        if me.has_model and not me.has_learnt_features and own.counts.any():
            node.tensors |= Drift.fit(node.shared_features, thinned(features)).tensors()
        return self.claims_of(own.counts, own.sums), self.message_of_records(view)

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
        """Works out all that it answers with, from everybody's claims."""
        node, kept, before = self.node, self.node.tensors, self.node.classes
        peers = {k: part for k, part in claims.by_position().items() if k != node.position}
        node.classes = union([*(site.classes for site in claims.sites), node.me.classes])
        judges = Judges.of(node, self._own_view)
        is_judged_before = not judges and SUMS in kept  # it was loaded without its data
        if not is_judged_before:
            self._screen(peers, judges)
        elif SCREENING in kept:
            kept[SCREENING] = kept[SCREENING][[int(row[0]) in peers for row in kept[SCREENING]]]

        learning = self._learning(peers, judges)
        if is_judged_before:
            learning.temperature = float(kept[CALIBRATION][0])
            kept |= self._as_judged(learning.home, before)
        else:
            kept |= learning.home.tensors(HOME)
            kept |= learning.alone.tensors(ALONE) if learning.alone else {}
            kept[CALIBRATION] = torch.tensor([learning.temperature, learning.margin])
        parts, node.layers["output"] = learning.mixture.parts, learning.layer
        kept |= {COMPONENTS: torch.stack([parts.sites, parts.classes]), WEIGHTS: parts.weights}
        kept.setdefault(SHARE, torch.tensor(self.options.own_share, dtype=torch.float64))
        node.tensors = {k: v for k, v in kept.items() if not k.startswith(f"{ALL}/")}
        node.tensors |= {MEMBERS: torch.tensor(len(claims.sites)), **as_kind(ALL, claims.tensors())}
        self.forget_answers()

    def _as_judged(self, home: Home, before: list[Label]) -> Tensors:
        """Gives the new regression with the old weights, and the biases of the classes left."""
        columns = [list(map(str, before)).index(str(label)) for label in self.node.classes]
        found: dict[str, Tensor] = {}
        if old := Home.of(HOME, self.node.tensors):
            found |= replace(home, stack=old.of_classes(columns).stack).tensors(HOME)
        if alone := Home.of(ALONE, self.node.tensors):
            found |= alone.of_classes(columns).tensors(ALONE)
        return found

    def _screen(self, peers: dict[int, Claims], judges: Judges | None) -> None:
        """Keeps a verdict on each peer, if it has rows or a model to judge by."""
        if judges:
            mixture, some = self._mixture(peers), thinned(torch.arange(len(judges.labels)))
            view, labels = judges.view[some], judges.labels[some]
            are_fitted = (self._moments().counts > 0)[labels] & judges.are_records
            likelihoods = mixture.left_out(view, labels, are_fitted, as_told=True)
            verdicts = screen(likelihoods, labels, mixture.parts, len(peers) + 1)[1:]
        elif self.node.me.has_model:
            verdicts = screen_by_model(self._components(peers), len(peers) + 1)[1:]
        else:
            return
        positions = verdicts.new_tensor([*peers])[:, None]
        self.node.tensors[SCREENING] = torch.cat([positions, verdicts], 1)

    def _learning(self, peers: dict[int, Claims], judges: Judges | None) -> Learning:
        dropped = {int(row[0]) for row in self.node.tensors.get(SCREENING, ()) if row[1]}
        trusted = {k: part for k, part in peers.items() if k not in dropped}
        mixture = self._mixture({} if self.options.alone else trusted)
        has_model, share = self.node.me.has_model, self.options.own_share
        return Learning(mixture, self.shared_view, self._moments(), judges, has_model, share)

    def _components(self, peers: dict[int, Claims]) -> Components:
        own = self.node.position, self._kept(OWN)
        return Components.of(joined([own, *peers.items()]), self.node.classes)

    def _mixture(self, peers: dict[int, Claims]) -> Mixture:
        parts, profile = self._components(peers), PROFILES[int(self.node.tensors[PROFILE])]
        return Mixture(parts, self.shared_view, self._moments(), profile, self.options.noise)

    def _moments(self) -> Moments:
        """Gives the moments of its records, by the federation's classes."""
        kept, names = self.node.tensors, list(map(str, self.node.classes))
        sums = self.shared_view.new_zeros(len(names), self.shared_view.shape[1]).double()
        counts = sums.new_zeros(len(names))
        if SUMS not in kept:
            return Moments(counts, sums, sums.T @ sums)
        own = self._kept(OWN)
        places = [names.index(str(label)) for label in own.sites[0].classes]
        counts[places], sums[places] = own.counts.double(), kept[SUMS]
        return Moments(counts, sums, kept[SCATTER])

    def _own_view(self, inputs: Any) -> Tensor:
        view = infer(self.node.layers["view"], self.node.me.features(inputs))
        return drawn_in(view, self.shared_view)

    def _kept(self, kind: str) -> Claims:
        return Claims.of(under(kind, self.node.tensors), self.shared_view)

    def screening(self) -> dict[int, tuple[str, float, float]] | None:
        if (rows := self.node.tensors.get(SCREENING)) is None:
            return None
        return {int(k): (REASONS[int(why)], alone, both) for k, why, alone, both in rows.tolist()}

    def left_out(self) -> tuple[Tensor, Tensor, Tensor] | None:
        node = self.node
        if not (self.home and VIEW in node.tensors and (judges := Judges.of(node, self._own_view))):
            return None
        peers = {k: part for k, part in self._kept(ALL).by_position().items() if k != node.position}
        answers = self._learning(peers, judges).left_out(*self.expectation)
        return answers, judges.labels, judges.places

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
