"""Is cooperation worse than Solo without a warning? `python -m benchmarks.safety` sweeps for it."""

import argparse
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from benchmarks.safety_cases import Case, cases
from cefi import CefiWarning, Federation
from cefi.bench.analysis.accuracy import calibration_error

METHODS = ("cefi_strict", "cefi_plus", "cefi")
MARGIN = 0.02


def outcomes(case: Case, methods: Sequence[str]) -> Iterator[dict[str, Any]]:
    """For each method and origin. A warning counts only for the device that gave it."""
    devices, shared, queries, labels = case.build()
    for method in methods:
        federation = Federation(devices, method, seed=case.seed, compute_on="cpu").fit(shared)
        for origin, device in enumerate(devices):
            solo = np.array(device.classes)[device.features_and_logits(queries)[1].argmax(1)]
            found, bare = (federation.predict(queries, origin, lean=on) for on in (None, False))
            yield asdict(case) | {
                "method": method,
                "origin": origin,
                "solo": (solo == labels).mean(),
                "accuracy": (found.labels == labels).mean(),
                "bare_accuracy": (bare.labels == labels).mean(),
                "warned_in_fit": bool(device.layers and device.layers.about.doubts),
                "warned": bool(found.doubts),
                "confidence": found.confidence,
                "right": found.labels == labels,
            }


def sweep(chosen: Iterable[Case], methods: Sequence[str] = METHODS) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=CefiWarning):
        return pd.DataFrame([row for case in chosen for row in outcomes(case, methods)])


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Counts of origins. A warning is needless if the bare method, without leaning, did no harm."""
    worse, bare_worse = (rows["solo"] - rows[c] > MARGIN for c in ("accuracy", "bare_accuracy"))
    counted = {
        "origins": rows["warned"] | True,
        "worse without leaning": bare_worse,
        "worse": worse,
        "worse, not warned": worse & ~rows["warned"],
        "worse, not warned in the fit": worse & ~rows["warned_in_fit"],
        "warned": rows["warned"],
        "warned needlessly": rows["warned"] & ~worse & ~bare_worse,
    }
    return pd.DataFrame(counted).groupby(rows["method"], sort=False).sum().T


def calibration(rows: pd.DataFrame) -> pd.DataFrame:
    """Of each federation with a fair shared set, over its three origins' answers."""
    fits = rows[rows["shared"] == "fair"].groupby(["method", "data", "seed"], sort=False)
    errors = pd.Series(
        {
            key: calibration_error(*(np.concatenate(list(fit[c])) for c in ("confidence", "right")))
            for key, fit in fits
        }
    )
    table = errors.groupby(level=[0, 1]).agg(["mean", "max", "size"])
    return table.assign(under_005=errors.lt(0.05).groupby(level=[0, 1]).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--out", type=Path, help="a CSV file for each origin's row")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = sweep(tqdm(cases(options.seed), disable=None), options.methods)
    if options.out:
        rows.drop(columns=["confidence", "right"]).round(4).to_csv(options.out, index=False)
    means = rows.groupby(["method", "shared"])[
        ["solo", "bare_accuracy", "accuracy", "warned"]
    ].mean()
    for table in (summary(rows), means, calibration(rows)):
        print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
