"""Which commits made a results folder, and each of its rows."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cefi.bench.plan.job import slug

LABEL = ["dataset", "shared_set", "encoders", "partition", "devices"]


def short(commit: str) -> str:
    """Cuts a commit's hash to seven digits, and keeps what follows it, such as "+edits"."""
    return re.sub(r"^([0-9a-f]{7})[0-9a-f]*", r"\1", commit)


def commits_of(about: Mapping[str, Any], note: str) -> list[str]:
    """Lists a folder's commits. A run outside git records none, but its note may name one."""
    recorded = [run["commit"] for run in about["environments"] if run["commit"]]
    return list(dict.fromkeys(map(short, recorded or re.findall(r"commit ([0-9a-f]{7,})", note))))


def with_commits(rows: pd.DataFrame, timings: pd.DataFrame, commits: list[str]) -> pd.DataFrame:
    """Shortens each row's commit, and finds one for the rows that earlier releases wrote.

    Such a row gets the commits at which a cell of its kind was scored or analysed, as "a or b".
    """
    named = rows["commit"].map(short)
    unclaimed = [commit for commit in commits if commit not in set(named)] or commits
    last_jobs = timings[timings["stage"].isin(["score", "analyse"])]

    def likely(dataset: str, shared_set: str, encoders: str, partition: str, devices: int) -> str:
        starts = [
            f"{slug(f'{d}-{encoders}-{partition}')}-k{devices}-" for d in (dataset, shared_set)
        ]
        ran = set(
            last_jobs.loc[last_jobs["job"].str.startswith(tuple(starts)), "commit"].map(short)
        )
        return " or ".join([commit for commit in unclaimed if commit in ran] or unclaimed)

    cells = list(rows[LABEL].itertuples(index=False, name=None))
    found = {cell: likely(*cell) for cell in set(cells)}
    filled = [commit or found[cell] for commit, cell in zip(named, cells, strict=True)]
    return rows.assign(commit=pd.Series(filled, rows.index, dtype=str))
