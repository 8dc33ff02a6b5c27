"""All that happens at the device that holds a query. It needs nothing of the other devices."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch

from cefi.adapters import batches
from cefi.adapters.column_ranges import ColumnRanges
from cefi.adapters.labels import in_own_terms, labels_of
from cefi.answering.class_mix import ClassMix, shares_of
from cefi.answering.familiarity import Familiarity
from cefi.answering.prediction import Prediction
from cefi.answering.reply import Safeguards, reply
from cefi.answering.steps import Draft
from cefi.api.device import Device
from cefi.api.participant import Batch, DeviceParticipant
from cefi.core.errors import CefiError, CefiWarning
from cefi.core.storage import Array
from cefi.protocol.abilities import Adapting, LearningAtHome, Polling, Screening
from cefi.protocol.method import Answer, Method, union
from cefi.protocol.participant import Label
from cefi.protocol.peers import Peers
from cefi.scoring.evaluation import Answered, Evaluation
from cefi.stored.layers import Layers

FAR_OUT = 0.1  # the familiarity under which a query is more than an unusual patient
MOST_WARNINGS = 5  # about one batch's odd columns


@dataclass(frozen=True)
class Origin:
    """A fitted device, asking. If it asks its peers, each call needs a new one, for a new ledger.

    Attributes:
        method: this device's instance, loaded from `layers`.
        names: of the devices, by fitted position.
    """

    device: Device
    layers: Layers
    method: Method
    peers: Peers
    names: Mapping[int, str]

    @cached_property
    def safeguards(self) -> Safeguards:
        return Safeguards(Familiarity.of(self.method.node.tensors), self.layers.metadata.leans)

    @cached_property
    def classes(self) -> list[Label]:
        return in_own_terms(self.layers.metadata.classes, self.device.classes)

    @torch.no_grad()
    def predict(
        self,
        inputs: Any,
        *,
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        min_confidence: float = 0,
        lean: bool | None = None,
        warn: bool = True,
    ) -> Prediction:
        """Answers as `Federation.predict` does. Without `warn`, doubts are listed but not shown."""
        if not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
            raise CefiError(f"min_confidence must lie between 0 and 1, not {min_confidence}")
        shares = self._shares(class_mix)
        with self._asked(inputs) as batch:
            answer = self.method.answer(batch, self.peers, rule)
            draft = self._finished(answer, batch, shares, self._leans(lean, rule))
            places = self._chosen(draft, batch, shares)
        is_mixed = len(set(map(type, self.classes))) > 1
        names = np.array(self.classes, object if is_mixed or min_confidence else None)
        odd_columns, doubts = self._far_out(batch, draft.familiarity.numpy())
        found = Prediction(
            names[places],
            draft.scores.numpy(),
            device_scores=torch.stack(list(answer.logits.values())).numpy(),
            devices=list(answer.logits),
            classes=list(self.classes),
            bytes_sent=self.peers.ledger.total(),
            missing=sorted(self.peers.failed.keys() - answer.logits.keys()),
            probabilities=draft.probabilities.numpy(),
            doubts=[*self.layers.metadata.doubts, *doubts],
            familiarity=draft.familiarity.numpy(),
            odd_columns=odd_columns,
        )
        if min_confidence:
            found.labels[found.confidence < min_confidence] = None
        announce(found.doubts if warn else ())
        return found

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
        """Sets Solo against cooperation. The inputs go out once, and the labels stay here."""
        method, node, shares = self.method, self.method.node, self._shares(class_mix)
        names = np.array([str(label) for label in node.classes])
        with self._asked(inputs) as batch:
            truth = self._truth(labels, self._me.count(batch))

            def answered(answer: Answer) -> Answered:
                draft = self._finished(answer, batch, shares, self._leans(lean, rule))
                return Answered(
                    names[self._chosen(draft, batch, shares)], draft.probabilities.numpy()
                )

            own = node.spread(node.me.logits(batch)).double().softmax(1).numpy()
            answer, others, without_peers = method.answer(batch, self.peers, rule), {}, None
            if isinstance(method, Polling):
                others = method.without_each(answer, self.peers, rule)
            if isinstance(method, LearningAtHome):
                logits = method.without_peers(batch)
                if logits is not None:
                    without_peers = answered(Answer(logits.numpy(), {node.position: logits}))
            return Evaluation.of(
                truth,
                solo=Answered(names[self._solo(batch)], own),
                together=answered(answer),
                without_peers=without_peers,
                without_each={self.names[k]: answered(found).labels for k, found in others.items()},
                classes=names.tolist(),
                own_classes=[name for name, count in self.device.class_counts.items() if count],
            )

    def adapted(self, inputs: Any) -> Layers:
        """Gives its layers, once they have learnt from unlabelled queries. Nothing is sent."""
        if not isinstance(self.method, Adapting):
            raise _lacks("adapt")
        with self._asked(inputs) as batch:
            self.method.adapt(batch)
        return self.layers.adapted_as(self.method)

    @property
    def foreign_share(self) -> float:
        if not isinstance(self.method, Adapting):
            raise _lacks("foreign_share")
        return self.method.foreign_share

    def screening(self) -> pd.DataFrame:
        if not isinstance(self.method, Screening):
            raise _lacks("screening")
        if (verdicts := self.method.screening()) is None:
            raise CefiError(f"{self.device} had no labelled data and no model to screen by")
        names = [self.names.get(k, f"at position {k}") for k in verdicts]
        rows = [[bool(why), alone, both, why] for why, alone, both in verdicts.values()]
        return pd.DataFrame(rows, names, ["dropped", "alone", "with_peer", "reason"])

    @property
    def _me(self) -> DeviceParticipant:
        assert isinstance(self.method.node.me, DeviceParticipant)
        return self.method.node.me

    @contextmanager
    def _asked(self, inputs: Any) -> Iterator[Batch]:
        """Checks the queries, and that the model is still the one that was fitted."""
        inputs = batches.unlabelled(inputs, is_ordered=True)
        if not (count := batches.count(inputs)):
            raise CefiError("there are no inputs to answer")
        spec = self.method.spec
        with self._me.answering(count):
            yield Batch(inputs, with_logits=spec.hedges or not spec.cooperates)

    def _finished(self, answer: Answer, batch: Batch, shares: Array | None, leans: bool) -> Draft:
        safeguards = replace(self.safeguards, leans=leans)
        return reply(self.method, self.peers, batch, answer, safeguards, shares)

    def _chosen(self, draft: Draft, batch: Batch, shares: Array | None) -> Array:
        """Gives the numbers of the classes that are answered."""
        if not self.method.spec.cooperates and shares is None:
            return self._solo(batch)
        places: Array = draft.scores.numpy().argmax(axis=1)
        return places

    def _solo(self, batch: Batch) -> Array:
        """Gives the own model's answers. An estimator may have a threshold of its own."""
        node, own = self.method.node, self.device.choices(self._me.arranged(batch.inputs))
        if not self.device.classes:
            return np.zeros(self._me.count(batch), int)
        found: Array = node.columns.numpy()[node.me.logits(batch).argmax(1) if own is None else own]
        return np.atleast_1d(found)

    def _far_out(self, batch: Batch, familiarity: Array) -> tuple[list[str | None], list[str]]:
        """Gives each row's odd column, and a warning for each such column.

        No warning holds a count, which would make it a new one with every batch.
        """
        odd: list[str | None] = [None] * len(familiarity)
        if not (rows := np.flatnonzero(familiarity < FAR_OUT).tolist()):
            return odd, []
        if ranges := ColumnRanges.of(self.method.node.tensors):
            table = self._me.arranged(batches.picked(batch.inputs, rows))
            for row, name in zip(rows, ranges.odd_columns(table), strict=True):
                odd[row] = name
        causes = [
            f"the column {name!r} lies far outside its range"
            for name in sorted({*filter(None, odd)})
        ]
        causes += ["every value is missing"] if self._me.is_blank(batch).any() else []
        return odd, [
            f"in some queries to {self.device}, {cause}. Check their units and their codes for "
            "missing values. Those answers fall back on the own model and the own rate."
            for cause in causes[:MOST_WARNINGS]
        ]

    def _truth(self, labels: Iterable[Any], count: int) -> Array:
        classes, given = self.method.node.classes, labels_of(labels, self.device.classes)
        union([classes, given])  # which refuses a class that is spelt otherwise
        truth = np.array([str(label) for label in given])
        if len(truth) != count:
            raise CefiError(f"there are {count} inputs and {len(truth)} labels")
        if not np.isin(truth, [str(label) for label in classes]).any():
            raise CefiError(f"no label is one of the federation's classes, {classes}")
        return truth

    def _leans(self, lean: bool | None, rule: str | None) -> bool:
        return self.safeguards.leans and not rule if lean is None else lean

    def _shares(self, mix: ClassMix | None) -> Array | None:
        if mix is None:
            return None
        return shares_of(mix, self.layers.metadata.classes, self.device.class_counts)


def announce(doubts: Iterable[str]) -> None:
    """Warns from one place, so that Python shows each text once."""
    for doubt in doubts:
        warnings.warn(doubt, CefiWarning, stacklevel=1)


def _lacks(ability: str) -> CefiError:
    return CefiError(f"{ability} needs layers of a method that offers it, as cefi_auto does")
