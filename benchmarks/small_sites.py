"""What does a small site gain on its own rows? python -m benchmarks.small_sites"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.site_cases import Case, real_sites, trained
from benchmarks.sites import MARGIN, ROWS
from cefi import CefiWarning, Federation
from cefi.core.storage import Array

SIZES = (15, 40, 120)  # rows, to which a site is cut
MOST_SITES, SMALL_SITES = 6, 4
FEWEST_ROWS, MOST_ROWS = 120, 700  # of a site, before it is split and cut
FLOOR = 1e-3  # of a probability, so that one sure mistake is not all of a log loss
FEWEST_POSITIVES = 3  # of a class that counts in the AUC

Risks = Callable[[Array], Array]


def cases(seed: int, sets: Iterable[tuple[str, Array, Array, Array]]) -> Iterator[tuple[Case, int]]:
    """Yields a federation and its one small site. Its peers keep up to 315 rows each."""
    rng = np.random.default_rng(seed)
    for name, x, labels, site in sets:
        y, parts = np.unique(labels, return_inverse=True)[1], []
        sites, counts = np.unique(site, return_counts=True)
        for one in rng.permutation(sites[counts >= FEWEST_ROWS])[:MOST_SITES]:
            rows = rng.permutation(np.flatnonzero(site == one))[:MOST_ROWS]
            parts.append(np.split(rows, [int(len(rows) * 0.45), int(len(rows) * 0.85)]))
        shared = x[rng.permutation(np.concatenate([part[2] for part in parts]))]
        train, test = ([(x[part[k]], y[part[k]]) for part in parts] for k in (0, 1))
        models = [trained(k + seed, *rows) for k, rows in enumerate(train)]
        for origin in range(min(SMALL_SITES, len(parts))):
            for size in SIZES:
                own = train[origin][0][:size], train[origin][1][:size]
                if len(set(own[1])) > 1 and len(own[1]) >= 0.4 * size:
                    case = Case(name, f"{size} rows", [*train], test, shared, [*models])
                    case.train[origin], case.models[origin] = own, trained(origin + seed, *own)
                    yield case, origin


def widened(case: Case, probabilities: Array, classes: Any) -> Array:
    """Gives a column to each of the case's classes."""
    width = 1 + max(labels.max() for _, labels in [*case.train, *case.test])
    wide = np.zeros((len(probabilities), width))
    wide[:, np.asarray(classes, int)] = probabilities
    return wide


def solo(case: Case, origin: int) -> Risks:
    model = case.models[origin]
    return lambda x: widened(case, model.predict_proba(x), model.classes_)


def default(case: Case, origin: int, alone: bool = False) -> Risks:
    settings = {"auto": {"alone": alone}}
    federation = Federation(case.devices(), settings=settings, compute_on="cpu").fit(case.shared)

    def risks(x: Array) -> Array:
        answer = federation.predict(x, origin)
        return widened(case, answer.probabilities, answer.classes)

    return risks


def pooled(case: Case, origin: int) -> Risks:
    """The mean of a linear model and a forest on everybody's rows, with the site as a column."""

    def tagged(x: Array, site: int) -> Array:
        return np.hstack([x, np.tile(np.eye(len(case.train))[site], (len(x), 1))])

    x = np.vstack([tagged(inputs, site) for site, (inputs, _) in enumerate(case.train)])
    y = np.concatenate([labels for _, labels in case.train])
    forest = ExtraTreesClassifier(60, min_samples_leaf=2, random_state=0).fit(x, y)
    models = trained(0, x, y), forest
    return lambda queries: widened(
        case,
        np.mean([m.predict_proba(tagged(queries, origin)) for m in models], 0),
        forest.classes_,
    )


METHODS: dict[str, Callable[[Case, int], Risks]] = {
    "Solo": solo,
    "the default, without peers": lambda case, origin: default(case, origin, alone=True),
    "the default": default,
    "pooled rows": pooled,
}


def scores(case: Case, origin: int, risks: Risks) -> dict[str, float]:
    x, y = (np.concatenate(part) for part in zip(*case.test, strict=True))
    is_own = np.repeat(range(len(case.test)), [len(labels) for _, labels in case.test]) == origin
    found = risks(x).clip(FLOOR)
    found /= found.sum(1, keepdims=True)
    is_right, own, truth = found.argmax(1) == y, found[is_own], y[is_own]
    counts = np.bincount(truth)
    scored = np.flatnonzero(np.minimum(counts, len(truth) - counts) >= FEWEST_POSITIVES)
    aucs = [roc_auc_score(truth == c, own[:, c]) for c in scored]
    return {
        "rows": len(truth),
        "accuracy": is_right[is_own].mean(),
        "AUC": np.mean(aucs) if aucs else np.nan,
        "log loss": log_loss(truth, own, labels=range(own.shape[1])),
        "all rows": is_right.mean(),
    }


def sweep(chosen: Iterable[tuple[Case, int]]) -> pd.DataFrame:
    rows = []
    for case, origin in chosen:
        with warnings.catch_warnings(action="ignore", category=CefiWarning):
            found = {name: scores(case, origin, way(case, origin)) for name, way in METHODS.items()}
        least = found["Solo"]["accuracy"] - max(MARGIN, ROWS / found["Solo"]["rows"])
        about = {"data": case.name, "size": case.kind, "origin": origin}
        for name, one in found.items():
            rows.append({**about, "method": name, **one, "worse": one["accuracy"] < least})
    return pd.DataFrame(rows)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    means = dict.fromkeys(["accuracy", "AUC", "log loss", "all rows"], "mean")
    table = rows.groupby("method", sort=False).agg({"origin": "count", **means, "worse": "sum"})
    return table.rename(columns={"origin": "origins"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[5])
    parser.add_argument("--data-dir", type=Path, default=Path("data"), help="with any sites/*.npz")
    parser.add_argument("--out", type=Path, help="a CSV file for each origin's row")
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    rows = pd.concat(
        sweep(tqdm(cases(seed, real_sites(options.data_dir)), disable=None)).assign(seed=seed)
        for seed in options.seeds
    )
    if options.out:
        rows.round(4).to_csv(options.out, index=False)
    print(summary(rows).round(3).to_string())


if __name__ == "__main__":
    main()
