"""Devices on scikit-learn's digits, as a user would make them."""

from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from torch import nn

from cefi import Device, Federation
from support.settings import read_by

X, Y = load_digits(n_class=6, return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(X))
X, Y = X[ORDER] / 16, Y[ORDER]
OWN, SHARED, QUERIES = np.split(np.arange(len(X)), [480, 780])
EVEN = [OWN[k::3] for k in range(3)]
SKEWED = [rows[np.isin(Y[rows], (np.arange(4) + 2 * k) % 6)] for k, rows in enumerate(EVEN)]
# cefi_strict with a quarter of its steps, where its accuracy is not at stake.
QUICK = {"alignment": "gcca", "rule": "calibrated"}
SETTINGS = {
    "ce": {"epochs": 15, "width": 32, "lr": 0.01},
    "co": {"epochs": 25, "width": 32, "lr": 0.02},
    "ratio": {"width": 32, "steps": 30, "lr": 0.01},
    "pooled": {"width": 32, "steps": 40, "lr": 0.01, "head_steps": 2},
}


def take(inputs, rows):
    return getattr(inputs, "iloc", inputs)[rows]


def linear(parts=EVEN, inputs=X):
    devices = []
    for rows in parts:
        data = take(inputs, rows), Y[rows]
        model = LogisticRegression(C=10).fit(*data)
        devices.append(Device.from_sklearn(model, data=data, secret="so that fits repeat"))
    return devices


def trained(model, rows):
    optimiser, inputs = torch.optim.Adam(model.parameters(), 0.02), torch.tensor(X[rows]).float()
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), torch.tensor(Y[rows])).backward()
        optimiser.step()
    return model


def network(rows, *middle, seed=0):
    torch.manual_seed(seed)
    return trained(nn.Sequential(nn.Linear(64, 24), *middle, nn.Linear(24, 6)), rows)


def fitted(devices, method=QUICK, shared=X[SHARED], **options):
    return Federation(devices, method, settings=read_by(method, SETTINGS), **options).fit(shared)


@cache
def skewed():
    """Shared between tests, which must not change it."""
    return fitted(linear(SKEWED))


def accuracy(federation, inputs=X, origin=0, **options):
    found = federation.predict(take(inputs, QUERIES), origin, **options)
    return (found.labels == Y[QUERIES]).mean()
