"""Does a member gain by joining, on its own site's rows and on all? python -m benchmarks.sites"""

import argparse
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.site_cases import Case, cases
from cefi import CefiWarning, Federation
from cefi.bench.analysis.accuracy import calibration_error
from cefi.methods.catalogue import DEFAULT

MARGIN, ROWS = 0.02, 1.5  # by both of which an origin must be below Solo, to count as worse
FEW_SITES = 6  # the most that a bad peer is added to


def outcomes(case: Case, method: str, with_data: bool = True) -> Iterator[dict[str, Any]]:
    """A row for each origin. It adapts to half of all the sites' test rows, for the other half."""
    federation = Federation(case.devices(with_data), method, compute_on="cpu").fit(case.shared)
    x, y = (np.concatenate(part) for part in zip(*case.test, strict=True))
    site = np.repeat(range(len(case.test)), [len(labels) for _, labels in case.test])
    for origin in range(len(case.test)):
        answer, is_own = federation.predict(x, origin), site == origin
        solo, right = case.models[origin].predict(x) == y, answer.labels == y
        row = {
            "own, Solo": solo[is_own].mean(),
            "own": right[is_own].mean(),
            "all, Solo": solo.mean(),
            "all": right.mean(),
            "calibration": calibration_error(answer.confidence, right),
            "worse": solo[is_own].sum() - right[is_own].sum() > max(MARGIN * is_own.sum(), ROWS),
            "warned": bool(answer.doubts),
        }
        if method == DEFAULT:
            row["dropped"] = federation.screening(origin)["dropped"].sum()
            for half in (0, 1):
                labels = (
                    federation.adapt(x[1 - half :: 2], origin).predict(x[half::2], origin).labels
                )
                right[half::2] = labels == y[half::2]
            row["all, adapted"] = right.mean()
        yield {"case": case.name, "shared": case.kind, "origin": origin, **row}


def trials(case: Case, methods: Sequence[str]) -> Iterator[tuple[str, Iterator[dict[str, Any]]]]:
    for method in methods:
        yield method, outcomes(case, method)
    yield "no data", outcomes(case, DEFAULT, with_data=False)
    if case.kind == "fair":
        yield "no shared set", outcomes(replace(case, shared=None), DEFAULT)
        for fault in ("labels", "units") if len(case.train) <= FEW_SITES else ():
            yield f"bad {fault}", outcomes(case.with_bad_peer(fault), DEFAULT)


def sweep(chosen: Iterable[Case], methods: Sequence[str] = (DEFAULT,)) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=CefiWarning):
        found = (trial for case in chosen for trial in trials(case, methods))
        return pd.DataFrame([{"trial": name, **row} for name, rows in found for row in rows])


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Each trial. One that covers only some origins follows the plain fit of those same origins."""
    keys, plain = ["case", "shared", "origin"], rows[rows["trial"] == DEFAULT]
    parts, sizes = {}, {len(plain)}
    for trial, part in rows.groupby("trial", sort=False):
        if len(part) not in sizes:
            sizes.add(len(part))
            parts[f"{DEFAULT}, on those of {trial!r}"] = plain.merge(part[keys].drop_duplicates())
        parts[str(trial)] = part
    means = ["own, Solo", "own", "all, Solo", "all", "all, adapted", "calibration"]
    how = dict.fromkeys(means, "mean") | dict.fromkeys(["worse", "warned", "dropped"], "sum")
    table = pd.concat(parts).groupby(level=0, sort=False)
    return table.agg({"origin": "count", **how}).rename(columns={"origin": "origins"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--rival", action="append", default=[], help="a method to run beside it")
    parser.add_argument("--data-dir", type=Path, default=Path("data"), help="with any sites/*.npz")
    parser.add_argument("--out", type=Path, help="a CSV file for each origin's row")
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    methods, found = [DEFAULT, *options.rival], []
    for seed in options.seeds:
        rows = sweep(tqdm(list(cases(seed, options.data_dir)), disable=None), methods)
        found.append(rows.assign(seed=seed))
    rows = pd.concat(found)
    if options.out:
        rows.round(4).to_csv(options.out, index=False)
    print(summary(rows).round(3).to_string())


if __name__ == "__main__":
    main()
