"""Federations of real sites and of made-up ones, with the models that a new user would bring."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cefi import Device
from cefi.core.storage import Array
from cefi.data.download import ensure
from cefi.data.sources import HEART, UCI_HAR
from cefi.data.uci_har import read_uci_har

Rows = tuple[Array, Array]
MOST_ROWS, MOST_SITES, SUBJECTS = 600, 8, 6
EVERY_KIND, TWO_KINDS = ("fair", "one site", "shifted", "tiny"), ("fair", "one site")
DIGITS: dict[str, list[Sequence[int]]] = {
    "skewed": [range(5), range(3, 8), [0, 4, 7, 8, 9]],
    "disjoint": [range(3), range(3, 6), range(6, 10)],
    "even": [range(10)] * 3,
}


@dataclass(frozen=True)
class Case:
    """`train`, `test` and `models` are by site. A bad peer comes last, and has no test rows."""

    name: str
    kind: str
    train: list[Rows]
    test: list[Rows]
    shared: Array | None
    models: list[Any]

    def devices(self, with_data: bool = True) -> list[Device]:
        """Their secrets are fixed, so that a sweep repeats."""
        return [
            Device.from_sklearn(model, data=rows if with_data else None, secret=site)
            for site, (model, rows) in enumerate(zip(self.models, self.train, strict=True))
        ]

    def with_bad_peer(self, fault: str) -> "Case":
        """It has the first site's rows ten times over, with shifted labels or with wrong units."""
        x, y = (np.concatenate([part] * 10) for part in self.train[0])
        if fault == "labels":
            known = np.unique(y)
            y = np.roll(known, 1)[np.searchsorted(known, y)]
        else:
            x = x * np.where(np.arange(x.shape[1]) % 2, 1, 100)
        return replace(self, train=[*self.train, (x, y)], models=[*self.models, trained(0, x, y)])


def trained(number: int, x: Array, y: Array) -> Any:
    network = MLPClassifier(64, max_iter=150, learning_rate_init=0.005, random_state=0)
    model = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        RandomForestClassifier(60, random_state=0),
        make_pipeline(StandardScaler(), network),
    )[number % 3 if len(set(y)) > 1 else 1]  # only the forest takes rows of one class
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(x, y)


def of_sites(
    name: str, x: Array, y: Array, site: Array, kinds: Sequence[str], seed: int
) -> Iterator[Case]:
    """Each site trains on half of its rows, tests on a quarter, and gives the rest to be shared."""
    rng, parts = np.random.default_rng(seed), []
    for one in np.unique(site):
        rows = rng.permutation(np.flatnonzero(site == one))[:MOST_ROWS]
        parts.append(np.split(rows, [len(rows) // 2, len(rows) * 3 // 4]))
    train, test = ([(x[part[k]], y[part[k]]) for part in parts] for k in (0, 1))
    models = [trained(k + seed, *rows) for k, rows in enumerate(train)]
    fair = x[rng.permutation(np.concatenate([part[2] for part in parts]))]
    shared = {
        "fair": fair,
        "one site": x[parts[0][2]],
        "shifted": fair * 1.2 + fair.std(0) * 0.5,
        "tiny": fair[:30],
    }
    return (Case(name, kind, train, test, shared[kind], models) for kind in kinds)


def _by_class(y: Array, held: Sequence[Sequence[int]], rng: np.random.Generator) -> Array:
    """Each row goes to one of the sites that hold its class."""
    return np.array([rng.choice([k for k, own in enumerate(held) if label in own]) for label in y])


def _bundled(rng: np.random.Generator, seed: int) -> Iterator[Case]:
    x, y = datasets.load_digits(return_X_y=True)
    for name, held in DIGITS.items():
        yield from of_sites(f"digits {name}", x, y, _by_class(y, held, rng), EVERY_KIND, seed)
    x, y = datasets.load_wine(return_X_y=True)
    site = _by_class(y, [[0, 1], [1, 2], [0, 2]], rng)
    yield from of_sites("wine", x, y, site, ("fair", "shifted"), seed)
    x, y = datasets.load_breast_cancer(return_X_y=True)
    yield from of_sites("cancer", x, y, rng.integers(3, size=len(y)), EVERY_KIND, seed)


def real_sites(data_dir: Path) -> Iterator[tuple[str, Array, Array, Array]]:
    """Yields each data set's name, and its rows' inputs, labels and sites."""
    for source in (HEART, UCI_HAR):
        ensure(source, data_dir)
    files = sorted(file for file in HEART.found(data_dir) if file.match("processed.*.data"))
    table = pd.concat([pd.read_csv(f, header=None, na_values="?") for f in files], keys=files)
    x, y = table.iloc[:, :10], (table[13] > 0).to_numpy(int)
    yield (
        "heart",
        x.fillna(x.median()).to_numpy(),
        y,
        table.index.get_level_values(0).factorize()[0],
    )

    har = read_uci_har(UCI_HAR.found(data_dir))
    assert har.groups is not None and har.is_test is not None
    rows = ~har.is_test
    summaries = np.hstack([f(har.inputs[rows], axis=2) for f in (np.mean, np.std, np.min, np.max)])
    yield "subjects", summaries, har.labels[rows], har.groups[rows]

    for file in sorted(data_dir.glob("sites/*.npz")):
        x, y, site = (np.load(file)[key] for key in ("x", "y", "site"))
        yield file.stem, x.astype(float), y, site


def cases(seed: int, data_dir: Path | None) -> Iterator[Case]:
    """With no `data_dir`, only those on scikit-learn's own data."""
    rng = np.random.default_rng(seed)
    yield from _bundled(rng, seed)
    for name, x, y, site in real_sites(data_dir) if data_dir else ():
        chosen = np.unique(site)
        if name == "subjects":
            chosen = chosen[:SUBJECTS]
        elif name != "heart":
            chosen = rng.permutation(chosen)[:MOST_SITES]
        rows, kinds = np.isin(site, chosen), EVERY_KIND if name == "heart" else TWO_KINDS
        yield from of_sites(name, x[rows], y[rows], site[rows], kinds, seed)
