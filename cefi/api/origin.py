"""All that happens at the device that holds a query. It needs nothing of the other devices."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cefi.api import calls
from cefi.api.device import Device
from cefi.api.layers import Layers
from cefi.api.prediction import Prediction
from cefi.core.errors import CefiError
from cefi.methods.ensemble import Ensemble
from cefi.protocol.method import Method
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

    @torch.no_grad()
    def predict(
        self, inputs: Any, members: Sequence[int], *, rule: str | None = None
    ) -> Prediction:
        """`members` are the fitted positions of those to ask, this device's too."""
        if not calls.count(inputs):
            raise CefiError("there are no inputs to answer")
        peers, ledger = self.connect(members)
        answer, classes = self.method.answer(inputs, peers, rule), self.layers.about.classes
        is_mixed = len(set(map(type, classes))) > 1
        labels = np.array(classes, object if is_mixed else None)[answer.scores.argmax(axis=1)]
        logits = torch.stack(list(answer.logits.values())).numpy()
        asked = members if isinstance(self.method, Ensemble) else []
        missing = [k for k in asked if k not in answer.logits]
        devices = list(answer.logits)
        return Prediction(labels, answer.scores, logits, devices, classes, ledger.total(), missing)
