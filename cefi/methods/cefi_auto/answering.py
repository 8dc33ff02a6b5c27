"""How an origin answers under the default method, from what it has kept of the fit."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from cefi.core.storage import Array
from cefi.methods.cefi_auto import drift
from cefi.methods.cefi_auto.drift import Drift, owed_to_drift
from cefi.methods.cefi_auto.fixed_hedge import fixed_answer
from cefi.methods.cefi_auto.hedge import TINY, Hedge
from cefi.methods.cefi_auto.home import Home
from cefi.methods.cefi_auto.spec import AutoSettings
from cefi.methods.rules import as_array
from cefi.models.training import infer
from cefi.protocol.abilities import Adapting
from cefi.protocol.method import Answer, Method
from cefi.protocol.peers import Peers

SHARE, CALIBRATION, COMPONENTS, WEIGHTS = "own_share", "calibration", "components", "weights"
HOME, ALONE = "home", "alone"
BATCH = 2048


class Answering(Method, Adapting):
    options: AutoSettings
    adapts = (SHARE,)
    answers_with = (COMPONENTS, WEIGHTS, CALIBRATION, SHARE, HOME, drift.KIND)

    @cached_property
    def hedge(self) -> Hedge:
        sites, classes = self.node.tensors[COMPONENTS]
        members = one_hot(classes, len(self.node.classes)).double()
        return Hedge(members, self.node.tensors[WEIGHTS].double(), int((sites == 0).sum()))

    @cached_property
    def home(self) -> Home | None:
        return Home.of(HOME, self.node.tensors)

    @cached_property
    def drift(self) -> Drift | None:
        return Drift.of(self.node.tensors)

    @cached_property
    def expectation(self) -> tuple[float, float]:
        """The share of the own site's queries, and the margin in its favour."""
        share, usual = float(self.node.tensors[SHARE]), self.options.own_share
        return share, float(self.node.tensors[CALIBRATION][1]) * min(1, share / usual)

    def forget_answers(self) -> None:
        """Drops what was worked out from the node's tensors, since those have changed."""
        for name in ("hedge", "home", "drift", "expectation"):
            self.__dict__.pop(name, None)

    def _own(self, inputs: Any) -> Tensor | None:
        """Gives the own model's probabilities, if there is one."""
        me = self.node.me
        return self.node.spread(me.logits(inputs)).double().softmax(1) if me.has_model else None

    def _viewed(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the view of these features, and the mixture's logits."""
        view = infer(self.node.layers["view"], features, BATCH)
        return view, self.node.layers["output"](view).double()

    def _without_drift(self, features: Tensor) -> Tensor | None:
        """Gives the evidence for the own site, were no column beyond its range."""
        undone = self.drift.undone(features) if self.drift else None
        return None if undone is None else self.hedge.evidence(self._viewed(undone)[1])

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        hedge, (share, margin) = self.hedge, self.expectation
        features, own = self.node.me.features(inputs), self._own(inputs)
        view, logits = self._viewed(features)
        if not self.home:
            assert own is not None
            return (fixed_answer(hedge, logits, own, share, margin) + TINY).log()
        together, evidence = hedge.together(logits), hedge.evidence(logits)
        at_home = self.home.probabilities(view, own, together if hedge.has_peers else None)
        answer = together.lerp(at_home, hedge.chance(evidence + margin, share))
        if own is not None and (steady := self._without_drift(features)) is not None:
            doubt = owed_to_drift(evidence, steady) * hedge.chance(steady + margin, share)
            answer = answer.lerp(own, doubt)
        return (answer + TINY).log()

    def without_peers(self, inputs: Any) -> Tensor | None:
        if not (alone := Home.of(ALONE, self.node.tensors)):
            return None
        view = self._viewed(self.node.me.features(inputs))[0]
        return (alone.probabilities(view, self._own(inputs), None) + TINY).log()

    @torch.no_grad()
    def adapt(self, inputs: Any) -> None:
        """Learns from unlabelled queries what share of them is of its own site."""
        features = self.node.me.features(inputs)
        evidence = self.hedge.evidence(self._viewed(features)[1])
        if (steady := self._without_drift(features)) is not None:
            evidence = evidence.lerp(steady, owed_to_drift(evidence, steady))
        share = self.hedge.share_of(evidence, self.options.own_share)
        self.node.tensors[SHARE] = torch.tensor(share, dtype=torch.float64)
        self.forget_answers()

    @property
    def foreign_share(self) -> float:
        return (1 - float(self.node.tensors[SHARE])) * (1 - self.hedge.own_weight)

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return as_array(self.hedge.mix(self.expectation[0]))
