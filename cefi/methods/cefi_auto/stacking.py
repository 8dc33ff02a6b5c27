"""Joins several opinions on a query into one, with weights that labelled rows choose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from cefi.core.storage import Array

FLOOR = 0.3  # over the classes, or ten, is added to each probability, so that no opinion has a veto
FIRMNESS = 20.0  # of the prior on a weight, as a precision
MOST_WEIGHT = 4.0  # or rows that an opinion never gets wrong would make it infinite


@dataclass(frozen=True)
class Stack:
    """A log-linear pool: the product of the opinions, each to the power of its weight.

    Attributes:
        weights: `[K]`, of the opinions. biases: `[C]`, of the classes.
    """

    weights: Tensor
    biases: Tensor

    def probabilities(self, opinions: Tensor) -> Tensor:
        """Joins `opinions` `[N, C, K]` into `[N, C]`."""
        return ((_logarithms(opinions) * self.weights).sum(2) + self.biases).softmax(1)

    def fitted(
        self, opinions: Tensor, counts: Tensor, bias_firmness: float, least: Tensor | None
    ) -> Self:
        """Minimises the log loss, with a Gaussian prior about its present values.

        Args:
            counts: `[N, C]`, of the labels that each row stands for.
            least: `[K]`, the lowest that each weight may be. None keeps the weights as they are.
        """
        logs, labels = _logarithms(opinions).cpu().numpy(), counts.cpu().double().numpy()
        prior, size = torch.cat([self.weights, self.biases]).cpu().numpy(), len(self.weights)
        firmness = np.where(np.arange(len(prior)) < size, FIRMNESS, bias_firmness)
        flat, totals = logs.reshape(-1, size), labels.sum(1, keepdims=True)

        def loss(values: Array) -> tuple[float, Array]:
            answers = log_softmax((flat @ values[:size]).reshape(labels.shape) + values[size:], 1)
            errors, pull = totals * np.exp(answers) - labels, firmness * (values - prior)
            gradient = np.concatenate([errors.ravel() @ flat, errors.sum(0)]) + pull
            return pull @ (values - prior) / 2 - (labels * answers).sum(), gradient

        bounds = [(weight, weight) for weight in prior[:size]]
        if least is not None:
            bounds = [(weight, MOST_WEIGHT) for weight in least.tolist()]
        bounds += [(-np.inf, np.inf)] * len(self.biases)
        best = minimize(loss, prior, jac=True, bounds=bounds, options={"ftol": 1e-8}).x
        values = torch.from_numpy(best).to(self.weights)
        return type(self)(values[:size], values[size:])


def _logarithms(opinions: Tensor) -> Tensor:
    return (opinions.clamp(0, 1) + FLOOR / max(10, opinions.shape[1])).log()
