"""A model's answers on its own training rows, each from a copy that was fitted without it."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from torch import Tensor

from cefi.adapters import batches, calls
from cefi.adapters.estimators import split_estimator
from cefi.adapters.model import AdaptedModel
from cefi.core.storage import Array
from cefi.protocol.node import FLOOR

FOLDS = 4


def left_out_logits(model: AdaptedModel, inputs: Any, labels: Tensor) -> Tensor | None:
    """Gives logits `[N, own classes]` for the training rows, or None if there can be no refit."""
    estimator = getattr(model.tail, "__self__", None)
    if model.wrapped[0] == "from_sklearn":
        estimator = model.wrapped[1][0]
    elif hasattr(estimator, "classes_"):
        inputs = calls.call(model.head, inputs)
    else:
        return None
    found = _out_of_fold(estimator, inputs, labels.cpu().numpy())
    return None if found is None else torch.from_numpy(found).float().clamp(min=FLOOR).log()


def _out_of_fold(estimator: Any, inputs: Any, labels: Array) -> Array | None:
    """Gives probabilities `[N, C]`, or None if the estimator cannot be fitted again.

    Args:
        labels: `[N]`, which index the estimator's `classes_`.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    folds = _folds(inputs, labels)
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = estimator, *estimator.get_params().values()
            if any(isinstance(part, FrozenEstimator) for part in parts):
                return None  # its copy would be the trained model itself
            answers = np.zeros((len(labels), len(estimator.classes_)))
            for fold in np.unique(folds):
                answers[folds == fold] = _answers(estimator, inputs, labels, folds == fold)
    except Exception:  # it may need arguments to `fit`, more rows, or all of its classes
        return None
    return answers


def _folds(inputs: Any, labels: Array) -> Array:
    """Deals each class's rows out in turn. Copies of a row stay together."""
    digests = [digest.hex() for digest in batches.digests(inputs)]
    _, firsts, copies = np.unique(digests, return_index=True, return_inverse=True)
    folds: Array = labels[firsts].argsort(kind="stable").argsort()[copies] % FOLDS
    return folds


def _answers(estimator: Any, inputs: Any, labels: Array, is_left_out: Array) -> Array:
    classes, left_out = np.asarray(estimator.classes_), np.flatnonzero(is_left_out).tolist()
    kept, known = np.flatnonzero(~is_left_out).tolist(), np.unique(labels[~is_left_out])
    answers = np.zeros((len(left_out), len(classes)))
    if len(known) == 1:
        answers[:, known] = 1
        return answers
    parts = split_estimator(
        _seeded(clone(estimator)).fit(batches.picked(inputs, kept), classes[labels[kept]])
    )
    scores = np.asarray(parts.tail(parts.head(batches.picked(inputs, left_out))), float)
    if parts.outputs == "logits":
        scores = softmax(scores if scores.ndim > 1 else np.column_stack([0 * scores, scores]), 1)
    answers[:, known] = scores
    return answers


def _seeded(estimator: Any) -> Any:
    """Fixes the seeds that the user has left open, so that a fit repeats."""
    settings = estimator.get_params()
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return estimator.set_params(**dict.fromkeys(unset, 0))
