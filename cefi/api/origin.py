"""All that happens at the device that holds a query. It needs nothing of the other devices."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch

from cefi.adapters import batches
from cefi.adapters.labels import in_own_terms, labels_of
from cefi.answering.class_mix import ClassMix, shares_of
from cefi.answering.familiarity import Familiarity, flattened
from cefi.answering.own_view import OwnView
from cefi.answering.prediction import Prediction
from cefi.api import fit_warnings
from cefi.api.device import Device
from cefi.api.participant import Batch, DeviceParticipant
from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.methods.count_rules import reweighted
from cefi.methods.rules import as_array, softmax
from cefi.protocol.method import Answer, Method, union
from cefi.protocol.peers import Peers
from cefi.scoring.evaluation import Evaluation
from cefi.stored.layers import Layers


@dataclass(frozen=True)
class Origin:
    """It is made anew for each call, so that its peers' ledger and failures are that call's.

    Attributes:
        method: this device's instance, loaded from `layers`.
        names: of the devices, by fitted position.
    """

    device: Device
    layers: Layers
    method: Method
    peers: Peers
    names: Mapping[int, str]

    @property
    def familiarity(self) -> Familiarity | None:
        return Familiarity.of(self.method.node.tensors)

    @torch.no_grad()
    def predict(
        self,
        inputs: Any,
        *,
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        min_confidence: float = 0,
        lean: bool | None = None,
    ) -> Prediction:
        if not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
            raise CefiError(f"min_confidence must lie between 0 and 1, not {min_confidence}")
        classes = in_own_terms(self.layers.metadata.classes, self.device.classes)
        inputs, shares = self._queries(inputs), self._shares(class_mix)
        spec, lean = self.method.spec, self._leans(lean, rule)
        is_many = batches.count(inputs) >= fit_warnings.FEWEST_QUERIES
        is_checked = is_many and spec.cooperates and not spec.hedges
        batch = Batch(inputs, with_logits=lean or is_checked)
        answer, found = (
            self.method.answer(batch, self.peers, rule),
            list(self.layers.metadata.doubts),
        )
        if lean:
            answer = self._view(answer, batch).leaning()
        elif is_checked:
            view = self._view(answer, batch)
            found += fit_warnings.about_answers(view, self.method.node.position, self.names)
            found += fit_warnings.about_class_mix(view) if shares is None else []
        fit_warnings.announce(found := list(dict.fromkeys(found)))
        answer = self._reweighted(answer, shares)

        trust, is_mixed = self._trust(batch), len(set(map(type, classes))) > 1
        is_possible = np.ones(len(classes), bool) if shares is None else shares > 0
        probabilities = flattened(answer.probabilities, trust, is_possible / is_possible.sum())
        names = np.array(classes, object if is_mixed or min_confidence else None)
        is_solo = not spec.cooperates and shares is None
        labels = names[self._solo(batch) if is_solo else answer.scores.argmax(axis=1)]
        if min_confidence:
            labels[probabilities.max(axis=1) < min_confidence] = None
        return Prediction(
            labels,
            answer.scores,
            device_scores=torch.stack(list(answer.logits.values())).numpy(),
            devices=list(answer.logits),
            classes=classes,
            bytes_sent=self.peers.ledger.total(),
            missing=sorted(self.peers.failed.keys() - answer.logits.keys()),
            probabilities=probabilities,
            doubts=found,
            familiarity=trust,
        )

    @torch.no_grad()
    def evaluate(
        self,
        inputs: Any,
        labels: Iterable[Any],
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
        batch = Batch(inputs, with_logits=True)
        own = softmax(as_array(node.spread(node.me.logits(batch))))
        alone, trust = (names[self._solo(batch)], own), self._trust(batch)

        def answered(answer: Answer) -> tuple[Array, Array]:
            if self._leans(lean, rule):
                answer = self._view(answer, batch).leaning()
            answer = self._reweighted(answer, shares)
            is_possible = np.ones(len(names), bool) if shares is None else shares > 0
            even = is_possible / is_possible.sum()
            return names[answer.scores.argmax(axis=1)], flattened(answer.probabilities, trust, even)

        answer = method.answer(batch, self.peers, rule)
        others = method.without_each(answer, self.peers, rule)
        without = {self.names[peer]: answered(found)[0] for peer, found in others.items()}
        together = answered(answer) if method.spec.cooperates or shares is not None else alone
        held = [name for name, count in self.device.class_counts.items() if count]
        return Evaluation.of(truth, alone, together, without, names.tolist(), held)

    @torch.no_grad()
    def names_for(self, inputs: Any) -> Array:
        """The labels of `predict`, as text, and with none of its warnings."""
        batch = Batch(self._queries(inputs), with_logits=True)
        answer = self.method.answer(batch, self.peers)
        answer = self._view(answer, batch).leaning() if self._leans(None, None) else answer
        names: Array = np.array(self.layers.metadata.classes, str)[answer.scores.argmax(axis=1)]
        return names

    def adapted(self, inputs: Any) -> Layers:
        """Its layers, once they have learnt from unlabelled queries. Nothing is sent."""
        self.method.adapt(Batch(self._queries(inputs)))
        return self.layers.adapted_as(self.method)

    def screening(self) -> pd.DataFrame:
        if (verdicts := self.method.screening()) is None:
            raise CefiError(f"{self.device} had no labelled data to screen its peers on")
        names = [self.names.get(k, f"at position {k}") for k in verdicts]
        rows = [[bool(why), alone, both, why] for why, alone, both in verdicts.values()]
        return pd.DataFrame(rows, names, ["dropped", "alone", "with_peer", "reason"])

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
        return self.layers.metadata.leans and not rule if lean is None else lean

    def _view(self, answer: Answer, batch: Batch) -> OwnView:
        node = self.method.node
        return OwnView.of(self.method, answer, node.spread(node.me.logits(batch)), self.peers)

    def _shares(self, mix: ClassMix | None) -> Array | None:
        return (
            None
            if mix is None
            else shares_of(mix, self.layers.metadata.classes, self.device.class_counts)
        )

    def _reweighted(self, answer: Answer, shares: Array | None) -> Answer:
        if shares is None:
            return answer
        assumed = self.method.assumed_counts(answer, self.peers)
        return Answer(reweighted(answer.probabilities, shares, assumed), answer.logits)
