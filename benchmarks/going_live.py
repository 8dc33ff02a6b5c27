"""Which fits does a member's check let go live? python -m benchmarks.going_live

Up to four sites run as members, over a hub on loopback. The last site joins, gains rows, and then
goes wrong in several ways. Each of the others gives its verdict on each of these fits.
"""

import argparse
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks.loopback import hub
from benchmarks.site_cases import Case, cases, trained
from cefi import CefiWarning, Device, Member
from cefi.core.storage import Array

MOST_SITES, FIRST_ROWS = 4, 0.7
HARM = 0.1  # the share by which a fit must raise the log loss on test rows, to count as harmful


def device(site: int, x: Array, y: Array) -> Device:
    model = trained(site, x, y)
    return Device.from_sklearn(model, data=(x, y), secret=site, release_limit=math.inf)


def log_losses(member: Member, tests: Sequence[tuple[Array, Array]]) -> Array:
    """The live fit's log loss on each site's test rows."""
    losses = []
    for x, y in tests:
        found = member.predict(x)
        right = (found.probabilities * (np.array(found.classes) == y[:, None])).sum(1)
        losses.append(-np.log(right.clip(1e-3)).mean())
    return np.array(losses)


def verdicts(case: Case, shared: Array | None) -> Iterator[dict[str, Any]]:
    """A row for each fit and each member but the last. Only the good fits are then promoted."""
    *others, (x, y) = case.train[:MOST_SITES]
    last, tests, known = len(others), case.test[:MOST_SITES], np.unique(y)
    names, early = [f"m{site}" for site in range(last + 1)], int(FIRST_ROWS * len(y))
    devices = [device(site, *rows) for site, rows in enumerate([*others, (x[:early], y[:early])])]
    rotated = np.roll(known, 1)[np.searchsorted(known, y)]
    with hub(names) as folder, ExitStack() as stack:
        *judges, changing = (
            stack.enter_context(Member(folder / name, own, shared, go_live="never"))
            for name, own in zip(names, devices, strict=True)
        )
        fits: dict[str, Callable[[], Member]] = {
            "first fit": lambda: judges[0].fit(members=names[:-1]),
            "a newcomer joins": changing.fit,
            "a peer gains rows": lambda: changing.fit(device=device(last, x, y)),
            "a peer is away": lambda: judges[0].fit(members=names[:-1]),
            "a peer rotates its labels": lambda: changing.fit(device=device(last, x, rotated)),
            "a peer's numbers times 1,000": lambda: changing.fit(device=device(last, 1000 * x, y)),
        }
        for number, (event, lead) in enumerate(fits.items()):
            lead()
            for site, judge in enumerate(judges):
                check = judge.fits()["check"].iloc[-1]
                before = log_losses(judge, tests)
                after = log_losses(judge.promote(), tests)
                if number > 2:
                    judge.rollback()
                rises = after[site] / before[site] - 1, after.mean() / before.mean() - 1
                yield {
                    "case": case.name,
                    "shared set": shared is not None,
                    "event": event,
                    "site": site,
                    "rise at home": rises[0],
                    "rise on all rows": rises[1],
                    "passed": check.startswith("passed"),
                    "check": check,
                }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    is_harmful = rows["rise on all rows"] > HARM
    counts = rows[["event", "passed"]].assign(
        verdicts=1, harmful=is_harmful, harmful_and_passed=is_harmful & rows["passed"]
    )
    return counts.groupby("event", sort=False).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data-dir", type=Path, default=Path("data"), help="with any sites/*.npz")
    parser.add_argument("--out", type=Path, help="a CSV file for each verdict")
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    logging.getLogger("cefi").setLevel(logging.ERROR)
    fair = [case for case in cases(options.seed, options.data_dir) if case.kind == "fair"]
    with warnings.catch_warnings(action="ignore", category=CefiWarning):
        rows = pd.DataFrame(
            row for case in fair for shared in (case.shared, None) for row in verdicts(case, shared)
        )
    if options.out:
        rows.round(4).to_csv(options.out, index=False)
    print(summary(rows).to_string())


if __name__ == "__main__":
    main()
