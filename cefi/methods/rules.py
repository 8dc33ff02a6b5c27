"""Ensemble rules (Sec. III-E), in float64.

A rule is a function `(logits[K, N, C], context)` that gives class scores `[N, C]` or labels `[N]`.
Ties go to the lowest device, and then to the lowest class.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.storage import Array


@dataclass(frozen=True)
class RuleContext:
    """What a rule may know besides the logits.

    Attributes:
        class_counts: `[K, C]`, each device's private samples of each class.
        shared_logits: `[K, S, C]`, each device's answers on the shared set.
        labels: `[N]`, the truth. The benchmark gives it to the oracle alone.
        memo: where a rule keeps what it has worked out from the first two, for later queries.
    """

    class_counts: Array | None = None
    shared_logits: Array | None = None
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    labels: Array | None = None
    memo: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def need(self, name: str) -> Array:
        if getattr(self, name) is None:
            raise CefiError(f"this rule needs a RuleContext with `{name}`")
        return as_array(getattr(self, name))


Rule = Callable[[Array, RuleContext], Array]
FACTS = ("class_counts", "scores")  # the kinds of message that fill a context


def needs(*facts: str) -> Callable[[Rule], Rule]:
    """Says which of `FACTS` participants must tell each other for a rule. Without it, both."""

    def declare(rule: Rule) -> Rule:
        vars(rule)["needs"] = facts
        return rule

    return declare


def function_of(rule: str) -> Rule:
    function: Rule = resolve(registry.code("rule", rule, registry.RULES))
    return function


def needs_of(rule: str) -> tuple[str, ...]:
    return getattr(function_of(rule), "needs", FACTS)


def as_array(values: Any) -> Array:
    if _is_tensor(values):
        values = values.detach().cpu().double()
    return np.asarray(values, np.float64)


def _is_tensor(values: Any) -> bool:
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)


def apply_rule(logits: Any, rule: str, context: RuleContext | None = None) -> Array:
    """The rule's class scores `[N, C]`."""
    values = as_array(logits)
    if values.ndim != 3 or not values.shape[0] or not values.shape[2]:
        raise CefiError(f"logits must be [K, N, C], not {list(values.shape)}")
    if not np.isfinite(values.max(axis=2)).all():
        raise CefiError("the logits hold NaN or infinite values")
    result = as_array(function_of(rule)(values, context or RuleContext()))
    _, samples, classes = values.shape
    if result.shape == (samples,) and np.isin(result, range(classes)).all():
        return np.where(result[:, None] == np.arange(classes), 0.0, -np.inf)
    if result.shape != (samples, classes) or np.isnan(result).any():
        raise CefiError(f"the rule {rule!r} gave neither labels [N] nor scores [N, C] without NaN")
    return result


def combine(logits: Any, rule: str = "min_energy", context: RuleContext | None = None) -> Any:
    """Labels `[N]` from the devices' logits `[K, N, C]`: a tensor for a tensor, else an array."""
    labels = apply_rule(logits, rule, context).argmax(axis=1)
    if _is_tensor(logits):
        return sys.modules["torch"].from_numpy(labels).to(logits.device)
    return labels


def logsumexp(values: Array) -> Array:
    top = values.max(axis=-1, keepdims=True)
    total: Array = top + np.log(np.exp(values - top).sum(axis=-1, keepdims=True))
    return total


def softmax(values: Array) -> Array:
    probabilities: Array = np.exp(values - logsumexp(values))
    return probabilities


def log(probabilities: Array) -> Array:
    """Voting rules give log-probabilities, so that every rule's scores can teach a layer."""
    logs: Array = np.log(np.maximum(probabilities, 1e-300))
    return logs


def _from_device(logits: Array, chosen: Any) -> Array:
    answers: Array = logits[chosen, np.arange(logits.shape[1])]
    return answers


@needs()
def random(logits: Array, context: RuleContext) -> Array:
    return _from_device(logits, context.rng.integers(len(logits), size=logits.shape[1]))


@needs()
def hard_vote(logits: Array, context: RuleContext) -> Array:
    """A tie in votes goes to the tied class with the higher mean probability."""
    votes = (logits.argmax(axis=2)[..., None] == np.arange(logits.shape[2])).sum(axis=0)
    return log(votes + softmax(logits).mean(axis=0) / 2)


@needs()
def soft_vote(logits: Array, context: RuleContext) -> Array:
    return log(softmax(logits).mean(axis=0))


@needs()
def logit_mean(logits: Array, context: RuleContext) -> Array:
    mean: Array = logits.mean(axis=0)
    return mean


@needs()
def max_softmax(logits: Array, context: RuleContext) -> Array:
    return _from_device(logits, softmax(logits).max(axis=2).argmax(axis=0))


@needs()
def min_entropy(logits: Array, context: RuleContext) -> Array:
    probabilities = softmax(logits)
    entropy = -(probabilities * log(probabilities)).sum(axis=2)
    return _from_device(logits, entropy.argmin(axis=0))


@needs()
def min_energy(logits: Array, context: RuleContext) -> Array:
    """Eq. 4."""
    return _from_device(logits, (-logsumexp(logits)[..., 0]).argmin(axis=0))


@needs()
def variance_weighted(logits: Array, context: RuleContext) -> Array:
    """Fed-ET's consensus: a soft vote, weighted by the variance of each device's probabilities."""
    probabilities = softmax(logits)
    weights = probabilities.var(axis=2, keepdims=True)
    weights = np.where(weights.sum(axis=0) > 0, weights, 1)
    return log((weights / weights.sum(axis=0) * probabilities).sum(axis=0))


@needs()
def oracle(logits: Array, context: RuleContext) -> Array:
    """Idealised: the first device that is right, if any is."""
    return _from_device(logits, (logits.argmax(axis=2) == context.need("labels")).argmax(axis=0))
