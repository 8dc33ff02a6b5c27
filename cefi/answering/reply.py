"""Asks a method, and takes its answer through the steps."""

from dataclasses import dataclass
from typing import Any, Self

import torch

from cefi.answering.familiarity import Familiarity
from cefi.answering.query import Query
from cefi.answering.shared_set_check import faults_of_shared_set
from cefi.answering.steps import Draft, finished
from cefi.core.storage import Array
from cefi.protocol.method import Answer, Method
from cefi.protocol.peers import Peers


@dataclass(frozen=True)
class Safeguards:
    """What an origin notes at the end of a fit, for the steps.

    Attributes:
        seen: what it saw in the fit, if its method doubts far-out queries.
        leans: whether its answers lean on its own model, since the shared set was poor.
        doubts: what was wrong with the shared set.
    """

    seen: Familiarity | None = None
    leans: bool = False
    doubts: tuple[str, ...] = ()

    @classmethod
    @torch.no_grad()
    def after_fit(cls, method: Method, name: str) -> Self:
        """Asks nobody, since all that it needs has come in the fit. `name` is the device's."""
        spec = method.spec
        seen = Familiarity.after_fit(method.node.me) if spec.doubts_far_queries else None
        if spec.hedges or not spec.rests_on_shared_set:
            return cls(seen)
        faults = list(faults_of_shared_set(method, name))
        leans = bool(faults) and spec.may_lean
        remedy = " Its answers will lean on the origin's own model." if leans else ""
        advice = f"The fit may be worse than Solo.{remedy} Measure it with evaluate."
        return cls(seen, leans, tuple(f"{fault}. {advice}" for fault in faults))


def reply(
    method: Method,
    peers: Peers,
    inputs: Any,
    answer: Answer,
    safeguards: Safeguards,
    shares: Array | None = None,
) -> Draft:
    """Gives the finished form of the method's `answer` to `inputs`."""
    mix = None if shares is None else torch.tensor(shares).double()
    query = Query(method, peers, inputs, answer, safeguards.seen, safeguards.leans, mix)
    return finished(Draft.of(torch.tensor(answer.scores).double(), answer.temperature), query)
