"""Reads one or more results folders as one set of tables, and refuses runs that are unlike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from cefi.bench.plan import rehearsal
from cefi.bench.plan.suite import REHEARSED, TUNED
from cefi.bench.results import records
from cefi.bench.results.commits import commits_of, with_commits
from cefi.bench.results.definitions import Definitions, name_differences, setting_differences
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.method_spec import Spec
from cefi.core.storage import read_json

# Rows that agree in these columns are the same cell but for the seed.
CELL = ["experiment", "dataset", "shared_set", "encoders", "partition", "devices", "sweep"]
PANEL = [column for column in CELL if column != "partition"]
SCORED = [*CELL, "seed", "method", "ablation"]
FRAMES = ("metrics", "label_counts", "rounds", "traffic", "privacy")


@dataclass(frozen=True)
class Results:
    """The tables of some results folders, and what those say of how they were made."""

    suites: list[str]
    titles: dict[str, str]
    metrics: pd.DataFrame
    label_counts: pd.DataFrame
    rounds: pd.DataFrame
    traffic: pd.DataFrame
    privacy: pd.DataFrame
    analyses: list[dict[str, Any]]
    datasets: dict[str, Any]
    environments: list[dict[str, Any]]
    missing: list[dict[str, Any]]
    frozen: set[str]  # the names under `encoders` that stand for frozen ones
    own_specs: dict[str, Spec]  # of the users' methods that have described themselves
    notes: list[str]  # on how they were made, from each folder's NOTE.txt
    commits: list[str]  # that made them

    def cells(self) -> list[dict[Any, Any]]:
        """Lists the keys of the cells that have metrics."""
        return self.metrics[CELL].drop_duplicates().to_dict("records")

    def only(self, methods: Sequence[str]) -> "Results":
        """Keeps those methods' rows, in that order within each cell."""
        kept = {}
        for name in ("metrics", "rounds", "traffic", "privacy"):
            rows = getattr(self, name)
            kept[name] = rows[rows["method"].isin(methods)]
        for name in ("metrics", "privacy"):
            rows = kept[name].reset_index(drop=True)
            cell = rows.groupby(CELL, sort=False).ngroup().to_numpy(int)
            place = cell * len(methods) + [methods.index(method) for method in rows["method"]]
            kept[name] = rows.iloc[place.argsort(kind="stable")]
        analyses = [found for found in self.analyses if found.get("method", "") in ("", *methods)]
        return replace(self, analyses=analyses, **kept)

    def within(self, is_kept: Callable[[Mapping[Any, Any]], bool]) -> "Results":
        """Keeps some of its cells. A table that lacks the column `sweep` is taken to have none."""
        kept = {}
        for name in FRAMES:
            rows = getattr(self, name)
            keys = rows.reindex(columns=CELL, fill_value="")
            cells = {
                tuple(key.values()): is_kept(key)
                for key in keys.drop_duplicates().to_dict("records")
            }
            kept[name] = rows.loc[[cells[key] for key in keys.itertuples(index=False, name=None)]]
        return replace(self, analyses=list(filter(is_kept, self.analyses)), **kept)

    def of(self, experiment: str) -> "Results":
        """Keeps one experiment."""
        frames = {name: getattr(self, name) for name in FRAMES}
        kept = {name: rows[rows["experiment"] == experiment] for name, rows in frames.items()}
        analyses = [found for found in self.analyses if found["experiment"] == experiment]
        return replace(self, analyses=analyses, **kept)

    @property
    def is_rehearsal(self) -> bool:
        return rehearsal.MARK in set(self.metrics["marks"])

    @property
    def is_tuning(self) -> bool:
        return all(suite.removesuffix(REHEARSED).endswith(TUNED) for suite in self.suites)

    def analysed(self, name: str) -> list[dict[str, Any]]:
        return [found for found in self.analyses if found["analysis"] == name]


def groups(
    rows: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yields each group's key and rows, in the order of the rows, which is the suite's."""
    for values, part in rows.groupby(list(columns), sort=False):
        yield dict(zip(columns, values, strict=True)), part


def joined_cells(
    rows: pd.DataFrame, must_agree: bool = True
) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Lists the cells, joining those that several experiments share.

    They are joined if their seeds and marks are the same, unless they `must_agree` on a method's
    accuracy and do not.
    """
    found: list[tuple[dict[str, Any], pd.DataFrame]] = []
    who = ["method", "ablation", "rule", "seed", "origin"]

    def signature(key: dict[str, Any], part: pd.DataFrame) -> tuple[object, ...]:
        marks = {
            mark for one in part.loc[part["ablation"] == "", "marks"] for mark in one.split("; ")
        }
        return {**key, "experiment": ""}, set(part["seed"]), marks

    signatures: list[tuple[object, ...]] = []
    for key, part in groups(rows, CELL):
        own = signature(key, part)
        for index in (index for index, other in enumerate(signatures) if other == own):
            both = pd.concat([found[index][1], part])
            whole = both.drop_duplicates(who)
            if not must_agree or len(whole) == len(both.drop_duplicates([*who, "accuracy"])):
                found[index] = found[index][0], whole
                break
        else:
            found.append((key, part))
            signatures.append(own)
    return found


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """Reads one of a folder's tables. A column that its release lacked is left empty."""
    path, columns = folder / f"{name}.csv", records.TABLES[name]
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        table = table.assign(**{c: "" for c in records.LATER_COLUMNS if c not in table})
        if absent := [column for column in columns if column not in table]:
            raise ValueError(f"its first line, split at commas, names no column {absent[0]!r}")
        table = table[columns]
        for column in columns:
            if column in records.TEXT_COLUMNS:
                table[column] = table[column].map(records.unguarded)
            else:
                table[column] = pd.to_numeric(table[column].replace("", None))
    except (OSError, ValueError) as error:
        raise CefiError(f"{path} is missing or is not as cefi wrote it: {error}") from error
    return table


def load(folders: Sequence[Path]) -> Results:
    """Reads results folders as one, if they hold no cell twice and define their cells alike."""
    abouts, notes = list(map(read_about, folders)), list(map(_note, folders))
    commits = list(map(commits_of, abouts, notes))
    read = list(map(_frames, folders, commits))
    tables = {name: [frames[name] for frames in read] for name in FRAMES}
    metrics = pd.concat(tables["metrics"], ignore_index=True)
    twice = metrics[metrics.duplicated(records.KEY)]
    if len(twice):
        key = ", ".join(f"{column}={twice.iloc[0][column]}" for column in records.KEY)
        raise CefiError(f"two rows of metrics have one key: {key}. Give each cell once.")
    mixed = [key for key, part in groups(metrics, CELL) if part["evaluate_on"].nunique() > 1]
    if mixed:
        raise CefiError(f"{mixed[0]['experiment']} mixes dev and test scores. Report them apart.")
    configs = {f: read_json(f / "config.json") for f in folders if (f / "config.json").exists()}
    _check_alike(
        (folder, Definitions(configs[folder], about), rows)
        for folder, about, rows in zip(folders, abouts, tables["metrics"], strict=True)
        if folder in configs
    )

    analyses = [found for folder in folders for found in read_json(folder / "analyses.json")]
    gaps = [gap for about in abouts for gap in about["missing"]]
    missing = still_missing(gaps, metrics[SCORED].to_dict("records"), analyses)
    own = metrics["site_accuracy"].fillna(metrics["mix_accuracy"])
    return Results(
        list(dict.fromkeys(about["suite"] for about in abouts)),
        {name: title for about in abouts for name, title in about["titles"].items()},
        _compact(_marked_incomplete(metrics, missing).assign(own=own)),
        pd.concat(tables["label_counts"], ignore_index=True),
        pd.concat(tables["rounds"], ignore_index=True),
        pd.concat(tables["traffic"], ignore_index=True),
        pd.concat(tables["privacy"], ignore_index=True),
        analyses,
        {name: data for about in abouts for name, data in about["datasets"].items()},
        [found for about in abouts for found in about["environments"]],
        missing,
        _frozen(configs.values()),
        {k: Spec(**v) for about in abouts for k, v in about.get("methods", {}).items()},
        list(filter(None, notes)),
        list(dict.fromkeys(commit for own in commits for commit in own)),
    )


def _compact(rows: pd.DataFrame) -> pd.DataFrame:
    """Keeps all text in one array of objects, from which pandas picks rows twice as fast."""
    return rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), object)).copy()


def _note(folder: Path) -> str:
    path = folder / "NOTE.txt"
    return path.read_text("utf-8") if path.is_file() else ""


def _frames(folder: Path, commits: list[str]) -> dict[str, pd.DataFrame]:
    """Reads a folder's tables. One that was pared down for a report may lack the last three."""
    frames = {name: read_table(folder, name) for name in ("metrics", "label_counts", "rounds")}
    for name in ("traffic", "privacy", "timings"):
        is_there = (folder / f"{name}.csv").exists()
        frames[name] = read_table(folder, name) if is_there else _without_rows(name)
    for name in ("metrics", "privacy"):
        frames[name] = with_commits(frames[name], frames["timings"], commits)
    return frames


def _without_rows(name: str) -> pd.DataFrame:
    kinds = {c: str if c in records.TEXT_COLUMNS else int for c in records.TABLES[name]}
    return pd.DataFrame(columns=records.TABLES[name]).astype(kinds)


def _frozen(configs: Iterable[dict[str, Any]]) -> set[str]:
    encoders, setups = set(registry.ENCODERS), dict(registry.SETUPS)
    for config in configs:
        encoders, setups = encoders | set(config["encoders"]), setups | config["setups"]
    return encoders | {name for name, members in setups.items() if members[0] in encoders}


def _check_alike(folders: Iterable[tuple[Path, Definitions, pd.DataFrame]]) -> None:
    """Refuses two folders that define a cell differently, since its rows would be averaged."""
    runs = [(path, own, set(rows[CELL].itertuples(index=False))) for path, own, rows in folders]
    for (first, ours, our_cells), (second, theirs, their_cells) in combinations(runs, 2):
        if shared := sorted({cell[0] for cell in our_cells & their_cells}):
            differences = [d for name in shared for d in setting_differences(ours, theirs, name)]
            differences += name_differences(ours, theirs, ours.names(shared) & theirs.names(shared))
            if differences:
                raise CefiError(f"{first} and {second} {differences[0]}. Report them apart.")


def read_about(folder: Path) -> dict[str, Any]:
    if not (folder / "provenance.json").is_file():
        raise CefiError(f"{folder} is no suite's results folder, such as results/quick")
    about: dict[str, Any] = read_json(folder / "provenance.json")
    if about.get("format") != records.FORMAT:
        raise CefiError(
            f"{folder} has format {about.get('format')}, and this release reads "
            f"{records.FORMAT}. Upgrade cefi."
        )
    return about


def still_missing(
    gaps: list[dict[str, Any]],
    scored: Iterable[Mapping[Any, Any]],
    analyses: list[dict[str, Any]],
) -> list[dict[str, Any]]:
    """Keeps the gaps that no run has filled. A gap with a `method` is that method's alone."""

    def key(row: Mapping[str, Any], what: str, method: str) -> tuple[str, ...]:
        return (*(str(row[column]) for column in [*CELL, "seed"]), what, method)

    done = {key(found, found["analysis"], found.get("method", "")) for found in analyses}
    for row in scored:
        method = records.method_name(row["method"], row["ablation"])
        done |= {key(row, "scores", ""), key(row, "scores", method)}
    keyed = {key(gap, gap["what"], gap.get("method", "")): gap for gap in gaps}
    return [gap for found, gap in keyed.items() if found not in done]


def _marked_incomplete(metrics: pd.DataFrame, missing: list[dict[str, Any]]) -> pd.DataFrame:
    """Marks the rows of each cell that has fewer seeds than were planned."""
    methods = pd.Series(list(map(records.method_name, metrics["method"], metrics["ablation"])))
    for gap in missing:
        if gap["what"] == "scores":
            cell = pd.Series({column: gap[column] for column in CELL})
            rows = (metrics[CELL] == cell).all(axis=1)
            if "method" in gap:
                rows &= methods == gap["method"]
            marks = metrics.loc[rows, "marks"] + f"; seed {gap['seed']} is missing"
            metrics.loc[rows, "marks"] = marks.str.removeprefix("; ")
    return metrics
