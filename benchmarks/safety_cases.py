"""Small federations on scikit-learn's bundled data, as a new user would set them up."""

import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from torch import nn

from cefi import Device
from cefi.core.draws import seeded
from cefi.core.storage import Array

DEVICES = 3
AXES = {
    "data": ("digits", "breast_cancer", "wine", "iris"),
    "columns": ("raw", "scaled"),
    "model": ("linear", "trees", "torch"),
    "split": ("even", "skewed"),
    "shared": ("fair", "lopsided", "shifted", "tiny"),
}


@dataclass(frozen=True)
class Case:
    data: str
    columns: str
    model: str
    split: str
    shared: str
    seed: int

    def build(self) -> tuple[list[Device], Array, Array, Array]:
        """The devices, the shared set, and the queries with their labels: 40%, 30% and 30%."""
        x, y = getattr(datasets, f"load_{self.data}")(return_X_y=True)
        x, rng = scale(x) if self.columns == "scaled" else x, np.random.default_rng(self.seed)
        cuts = [len(x) * 4 // 10, len(x) * 7 // 10]
        private, shared, queries = np.split(rng.permutation(len(x)), cuts)
        owners = self._owners(y[private], rng)
        parts = (private[owners == device] for device in range(DEVICES))
        devices = [trained(self.model, x[rows], y[rows], self.seed) for rows in parts]
        return devices, self._spoilt(x[shared], y[shared], rng), x[queries], y[queries]

    def _owners(self, labels: Array, rng: np.random.Generator) -> Array:
        """Skewed: each class is held by two devices, at 4 to 1. Of two classes, by all three."""
        if self.split == "even":
            return np.arange(len(labels)) % DEVICES
        shares = [0.8, 0.2, 0] if labels.max() > 1 else [0.7, 0.2, 0.1]
        owners: Array = (labels + rng.choice(DEVICES, len(labels), p=shares)) % DEVICES
        return owners

    def _spoilt(self, x: Array, y: Array, rng: np.random.Generator) -> Array:
        kinds: dict[str, Array] = {
            "fair": x,
            "lopsided": x[y <= y.max() // 2],
            "shifted": x + x.std(axis=0) * rng.normal(size=x.shape[1]),
            "tiny": x[: rng.integers(5, 21)],
        }
        return kinds[self.shared]


def trained(model: str, x: Array, y: Array, seed: int) -> Device:
    if model == "torch":
        return _network(x, y, seed)
    estimator: Any = LogisticRegression(max_iter=300)
    if model == "trees":
        estimator = RandomForestClassifier(20, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(x, y)
    options: dict[str, Any] = {"outputs": "probabilities", "data": (x, y)}
    return Device(np.asarray, estimator.predict_proba, estimator.classes_, **options)


def _network(x: Array, y: Array, seed: int) -> Device:
    classes, targets = np.unique(y, return_inverse=True)
    with seeded(seed, len(x), int(y.sum())):
        model = nn.Sequential(nn.Linear(x.shape[1], 32), nn.ReLU(), nn.Linear(32, len(classes)))
    optimiser, inputs = torch.optim.Adam(model.parameters(), 0.01), torch.tensor(x).float()
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), torch.tensor(targets)).backward()
        optimiser.step()
    return Device(model[:2], model[2], classes, data=(x, y))


def cases(first_seed: int) -> list[Case]:
    """Every combination, each with a seed of its own."""
    rows = enumerate(product(*AXES.values()), first_seed)
    return [Case(a, b, c, d, e, seed) for seed, (a, b, c, d, e) in rows]
