"""Finds the head and the tail of a classifier in scikit-learn's style."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from cefi.adapters import batches
from cefi.adapters.calls import Model, Outputs
from cefi.core.errors import CefiError, CefiWarning
from cefi.core.storage import Array

# Where calibrators, voters, stacks, searches and their like keep what they have fitted.
WITHIN = ("best_estimator_", "calibrated_classifiers_", "estimators_", "estimator_", "estimator")
DOUBT = 0.1  # of a model that gives only labels


def unchanged(inputs: Any) -> Any:
    return inputs


@dataclass
class Transforms:
    steps: list[Any]

    def __call__(self, inputs: Any) -> Any:
        for step in self.steps:
            inputs = step.transform(inputs)
        return inputs


@dataclass
class Rates:
    """The tail of a member that has no model. It gives every sample its classes' `shares`."""

    shares: list[float]

    def __call__(self, features: Any) -> Array:
        return np.tile(self.shares, (batches.count(features), 1))


@dataclass
class Choices:
    """The number of the class that the estimator's own `predict` gives."""

    estimator: Any

    def __call__(self, features: Any) -> Array:
        places = {label: k for k, label in enumerate(np.asarray(self.estimator.classes_).tolist())}
        labels = np.ravel(self.estimator.predict(features)).tolist()
        return np.array([places[label] for label in labels])

    def as_probabilities(self, features: Any) -> Array:
        classes = len(self.estimator.classes_)
        resolved: Array = (1 - DOUBT) * np.eye(classes)[self(features)] + DOUBT / classes
        return resolved


@dataclass(frozen=True)
class Parts:
    """An estimator in parts. `inner` are the transforms of a pipeline within its tail."""

    head: Model
    tail: Model
    outputs: Outputs
    choices: Choices | None
    inner: Transforms | None


def split_estimator(estimator: Any) -> Parts:
    """Splits a pipeline before its last step. Any other estimator is a tail on the inputs."""
    if (classes := getattr(estimator, "classes_", None)) is None or not len(classes):
        raise CefiError(
            f"from_sklearn needs a fitted classifier, not this {type(estimator).__name__}"
        )
    if np.ndim(classes[0]):
        raise CefiError("from_sklearn needs a classifier with one label for each sample")
    steps, last = unrolled(estimator)
    if any(
        hasattr(part, name) for part in _within(last) for name in ("threshold", "best_threshold_")
    ):
        warnings.warn(
            "the model has a threshold of its own, and Solo goes by that. A cooperative answer is "
            "the likeliest class, so apply your threshold to its probabilities.",
            CefiWarning,
            stacklevel=3,
        )
    head, choices = Transforms(steps) if steps else unchanged, Choices(last)
    found = (unrolled(part)[0] for part in _within(last))
    inner = next((Transforms(steps) for steps in found if steps), None)
    is_pairwise = getattr(last, "decision_function_shape", "") == "ovo" and len(classes) > 2
    can_choose = hasattr(last, "predict") and hasattr(last, "classes_")
    if hasattr(last, "predict_proba"):
        return Parts(
            head, last.predict_proba, "probabilities", choices if can_choose else None, inner
        )
    if hasattr(last, "decision_function") and not is_pairwise:
        return Parts(head, last.decision_function, "logits", choices if can_choose else None, inner)
    if not can_choose:
        raise CefiError(f"this {type(last).__name__} gives neither scores nor labels")
    return Parts(head, choices.as_probabilities, "probabilities", choices, inner)


def unrolled(estimator: Any) -> tuple[list[Any], Any]:
    """The transforms of a pipeline, or of a search's best, and the estimator after them."""
    last, steps = getattr(estimator, "best_estimator_", estimator), []
    while isinstance(last, Pipeline):
        steps += [step for _, step in last.steps[:-1] if hasattr(step, "transform")]
        last = getattr(last[-1], "best_estimator_", last[-1])
    return steps, last


def _within(estimator: Any) -> Iterator[Any]:
    """Yields the estimator, and all those that it wraps."""
    yield estimator
    held: Any = next(
        (vars(estimator)[n] for n in WITHIN if n in getattr(estimator, "__dict__", ())), []
    )
    for part in held if isinstance(held, list) else [held]:
        yield from _within(part)


def columns_of(estimator: Any) -> list[str] | None:
    for name in ("feature_names_in_", "feature_names_"):  # the second is CatBoost's
        if (names := getattr(estimator, name, None)) is not None:
            is_made_up = all(str(n) == f"Column_{k}" for k, n in enumerate(names))  # LightGBM's
            return None if is_made_up else [str(n) for n in names]
    return None
