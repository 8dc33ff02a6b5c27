"""All that happens at the device that holds a query. It needs nothing of the other devices."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from cefi.api import batches, doubts
from cefi.api.class_mix import ClassMix, shares_of
from cefi.api.device import Device
from cefi.api.evaluation import Evaluation
from cefi.api.familiarity import Familiarity, flattened
from cefi.api.labels import in_own_terms, labels_of
from cefi.api.layers import Layers
from cefi.api.own_view import OwnView
from cefi.api.participant import Batch, DeviceParticipant
from cefi.api.prediction import Prediction
from cefi.core.errors import CefiError
from cefi.core.recipes import AUTO
from cefi.core.storage import Array
from cefi.methods.auto.method import SCREENING, SHARE, Auto
from cefi.methods.auto.screening import REASONS
from cefi.methods.count_rules import reweighted
from cefi.methods.ensemble import Ensemble
from cefi.methods.rules import as_array, softmax
from cefi.protocol.assembly import Assembly
from cefi.protocol.method import Answer, Method, union
from cefi.protocol.node import TENSORS
from cefi.protocol.peers import Peers

Connect = Callable[[Sequence[int]], tuple[Peers, Counter[str]]]


@dataclass(frozen=True)
class Origin:
    """Attributes:
    method: this device's instance, revived from `layers`.
    connect: gives the peers at some fitted positions, and a new ledger of what then crosses.
    names: of the devices, by fitted position.
    """

    device: Device
    layers: Layers
    method: Method
    connect: Connect
    names: Mapping[int, str]

    @classmethod
    def within(
        cls, assembly: Assembly[Method], device: Device, layers: Layers, names: Mapping[int, str]
    ) -> Self:
        position = layers.about.position
        method, connect = assembly.instances[position], partial(assembly.peers, position)
        return cls(device, layers, method, connect, names)

    @property
    def asks_peers(self) -> bool:
        return isinstance(self.method, Ensemble)

    @property
    def familiarity(self) -> Familiarity | None:
        return Familiarity.of(self.method.node.tensors)

    @torch.no_grad()
    def predict(
        self,
        inputs: Any,
        members: Sequence[int],
        *,
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        min_confidence: float = 0,
        lean: bool | None = None,
    ) -> Prediction:
        """`members` are the fitted positions of those to ask, this device's too."""
        if not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
            raise CefiError(f"min_confidence must lie between 0 and 1, not {min_confidence}")
        classes = in_own_terms(self.layers.about.classes, self.device.classes)
        inputs, shares = self._queries(inputs), self._shares(class_mix)
        peers, ledger = self.connect(members)
        lean = self._leans(lean, rule)
        is_many = batches.count(inputs) >= doubts.FEWEST_QUERIES
        is_checked = is_many and self.method.cooperates and not self.method.hedges
        batch = Batch(inputs, with_logits=lean or is_checked)
        answer, found = self.method.answer(batch, peers, rule), list(self.layers.about.doubts)
        if lean:
            answer = self._view(answer, batch, peers).leaning()
        elif is_checked:
            view = self._view(answer, batch, peers)
            found += doubts.about_answers(view, self.method.node.position, self.names)
            found += doubts.about_class_mix(view) if shares is None else []
        doubts.announce(found := list(dict.fromkeys(found)))
        answer = self._reweighted(answer, shares, peers)

        trust, is_mixed = self._trust(batch), len(set(map(type, classes))) > 1
        is_possible = np.ones(len(classes), bool) if shares is None else shares > 0
        probabilities = flattened(answer.probabilities, trust, is_possible / is_possible.sum())
        names = np.array(classes, object if is_mixed or min_confidence else None)
        is_solo = not self.method.cooperates and shares is None
        labels = names[self._solo(batch) if is_solo else answer.scores.argmax(axis=1)]
        if min_confidence:
            labels[probabilities.max(axis=1) < min_confidence] = None
        asked = members if self.asks_peers else []
        return Prediction(
            labels,
            answer.scores,
            device_scores=torch.stack(list(answer.logits.values())).numpy(),
            devices=list(answer.logits),
            classes=classes,
            bytes_sent=ledger.total(),
            missing=[k for k in asked if k not in answer.logits],
            probabilities=probabilities,
            doubts=found,
            familiarity=trust,
        )

    @torch.no_grad()
    def evaluate(
        self,
        inputs: Any,
        labels: Iterable[Any],
        members: Sequence[int],
        *,
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        lean: bool | None = None,
    ) -> Evaluation:
        """The inputs go out once, as queries do. The labels stay here."""
        method, node, shares = self.method, self.method.node, self._shares(class_mix)
        given, inputs = labels_of(labels, self.device.classes), self._queries(inputs)
        union([node.classes, given])  # which refuses a class that is spelt otherwise
        truth, names = (np.array([str(label) for label in part]) for part in (given, node.classes))
        if len(truth) != batches.count(inputs):
            raise CefiError(f"there are {batches.count(inputs)} inputs and {len(truth)} labels")
        if not np.isin(truth, names).any():
            raise CefiError(f"no label is one of the federation's classes, {node.classes}")
        batch, (peers, _) = Batch(inputs, with_logits=True), self.connect(members)
        own = softmax(as_array(node.spread(node.me.logits(batch))))
        alone, trust = (names[self._solo(batch)], own), self._trust(batch)

        def answered(answer: Answer) -> tuple[Array, Array]:
            if self._leans(lean, rule):
                answer = self._view(answer, batch, peers).leaning()
            answer = self._reweighted(answer, shares, peers)
            is_possible = np.ones(len(names), bool) if shares is None else shares > 0
            even = is_possible / is_possible.sum()
            return names[answer.scores.argmax(axis=1)], flattened(answer.probabilities, trust, even)

        answer, without = method.answer(batch, peers, rule), {}
        if isinstance(method, Ensemble):
            for peer in (k for k in answer.logits if k != node.position):
                rest = {k: logits for k, logits in answer.logits.items() if k != peer}
                without[self.names[peer]] = answered(method.combined(rest, peers, rule))[0]
        together = answered(answer) if method.cooperates or shares is not None else alone
        held = [name for name, count in self.device.class_counts.items() if count]
        return Evaluation.of(truth, alone, together, without, names.tolist(), held)

    @torch.no_grad()
    def names_for(self, inputs: Any, members: Sequence[int]) -> Array:
        """The labels of `predict`, as text, and with none of its warnings."""
        batch, (peers, _) = Batch(self._queries(inputs), with_logits=True), self.connect(members)
        answer = self.method.answer(batch, peers)
        answer = self._view(answer, batch, peers).leaning() if self._leans(None, None) else answer
        return np.array(self.layers.about.classes, str).take(answer.scores.argmax(axis=1))

    def adapted(self, inputs: Any) -> Layers:
        """Its layers, once they have learnt from unlabelled queries. Nothing is sent."""
        method = self._auto("adapt")
        method.adapt(Batch(self._queries(inputs)))
        kept = self.layers.states[TENSORS] | {SHARE: method.node.tensors[SHARE]}
        return replace(self.layers, states={**self.layers.states, TENSORS: kept})

    @property
    def foreign_share(self) -> float:
        return self._auto("foreign_share").foreign_share

    def screening(self) -> pd.DataFrame:
        rows = self._auto("screening").node.tensors.get(SCREENING)
        if rows is None:
            raise CefiError(f"{self.device} had no labelled data to screen its peers on")
        found = {
            self.names.get(int(k), f"at position {k:.0f}"): [why > 0, *rest, REASONS[int(why)]]
            for k, why, *rest in rows.tolist()
        }
        columns = ["dropped", "alone", "with_peer", "reason"]
        return pd.DataFrame(list(found.values()), list(found), columns)

    def _auto(self, what: str) -> Auto:
        if not isinstance(self.method, Auto):
            raise CefiError(f"{what} needs layers that were fitted by {AUTO}")
        return self.method

    @property
    def _me(self) -> DeviceParticipant:
        assert isinstance(self.method.node.me, DeviceParticipant)
        return self.method.node.me

    def _trust(self, batch: Batch) -> Array:
        if familiarity := self.familiarity:
            return familiarity.trust(self._me.features(batch)).numpy()
        return np.ones(self._me.count(batch))

    def _solo(self, batch: Batch) -> Array:
        """The own model's answers, as numbers of the federation's classes."""
        own = self.device.choices(self._me.arranged(batch.inputs))
        own = self._me.logits(batch).argmax(1).numpy() if own is None else own
        found: Array = self.method.node.columns.numpy()[own]
        return found

    def _queries(self, inputs: Any) -> Any:
        inputs = batches.unlabelled(inputs, is_ordered=True)
        if not (count := batches.count(inputs)):
            raise CefiError("there are no inputs to answer")
        self._me.check_unchanged(count)
        return inputs

    def _leans(self, lean: bool | None, rule: str | None) -> bool:
        return self.layers.about.leans and not rule if lean is None else lean

    def _view(self, answer: Answer, batch: Batch, peers: Peers) -> OwnView:
        node = self.method.node
        return OwnView.of(self.method, answer, node.spread(node.me.logits(batch)), peers)

    def _shares(self, mix: ClassMix | None) -> Array | None:
        return None if mix is None else shares_of(mix, self.layers.about.classes, self.device)

    def _reweighted(self, answer: Answer, shares: Array | None, peers: Peers) -> Answer:
        if shares is None:
            return answer
        assumed = self.method.assumed_counts(answer, peers)
        return Answer(reweighted(answer.probabilities, shares, assumed), answer.logits)
