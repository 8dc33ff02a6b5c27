"""The fit of `cefi_moments`, against those of `cefi_auto`, `cefi_plus` and plain CE-FI."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.measure import timed
from cefi import Device, Federation
from cefi.models.training import infer

ADDITIVE = ("cefi_auto", "cefi_moments")
OWN, SHARED, QUERIES = 12_000, 3000, 1000
WIDTHS = (768, 2048, 384)  # of the `stand_in` encoders
HELD = ((0, 1, 2), (3, 4, 5), (6, 7, 8, 9))


def against_others(data_dir: Path) -> Iterator[str]:
    """On made-up frozen features. Inputs are row numbers, so that no encoder's time counts."""
    torch.manual_seed(0)
    labels = torch.arange(OWN + SHARED + QUERIES) % 10
    common = torch.randn(len(labels), 128) + 0.4 * torch.randn(10, 128)[labels]
    own, shared, queries = torch.arange(len(labels)).split([OWN, SHARED, QUERIES])
    devices = []
    for width, classes in zip(WIDTHS, HELD, strict=True):
        features = common @ torch.randn(128, width) / 11 + torch.randn(len(labels), width)
        rows = own[torch.isin(labels[own], torch.tensor(classes))]
        head, data = partial(_looked_up, features.relu()), (rows, labels[rows])
        devices.append(Device(head, nn.Linear(width, 10), range(10), data=data))

    def plain_cefi() -> None:
        views, logits = zip(*(d.features_and_logits(shared) for d in devices), strict=True)
        layers, _ = plain.train_ce(list(views), 100)
        for layer, view, own_logits in zip(layers, views, logits, strict=True):
            plain.train_co(infer(layer, view), own_logits)

    seconds = {}
    for method, repeats in (("cefi_moments", 3), ("cefi_auto", 3), ("cefi_plus", 1)):
        federation = Federation(devices, method, compute_on="cpu")
        seconds[method], _ = timed(partial(federation.fit, shared), repeats)
        right = torch.from_numpy(federation.predict(queries, lean=False).labels) == labels[queries]
        yield f"{method}: {seconds[method]:.1f} s, accuracy {right.float().mean():.3f}"
    ours, slow = seconds["cefi_moments"], timed(plain_cefi)[0]
    yield f"{seconds['cefi_plus'] / ours:.1f}x cefi_plus, {slow / ours:.1f}x plain CE-FI"
    yield f"cefi_auto takes {seconds['cefi_auto'] / ours:.2f}x its time"


def on_tables(data_dir: Path) -> Iterator[str]:
    """Each device has 200 rows of five of the ten digits, and 500 more are shared."""
    x, y = load_digits(return_X_y=True)
    rng, devices = np.random.default_rng(0), []
    for _ in range(100):
        rows = rng.choice(np.flatnonzero(np.isin(y, rng.permutation(10)[:5])), 200)
        model = LogisticRegression().fit(x[rows] / 16, y[rows])
        devices.append(Device.from_sklearn(model, data=(x[rows] / 16, y[rows])))
    for count, repeats in ((3, 3), (100, 1)):
        fits = (Federation(devices[:count], name, compute_on="cpu").fit for name in ADDITIVE)
        auto, moments = (timed(partial(fit, x[:500] / 16), repeats)[0] for fit in fits)
        yield f"{count} devices: cefi_auto {auto:.2f} s, {auto / moments:.2f}x cefi_moments"


def _looked_up(features: Tensor, rows: Tensor) -> Tensor:
    return features[torch.as_tensor(rows).long()]
