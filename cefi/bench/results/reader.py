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
from cefi.bench.results.definitions import Definitions, name_differences, setting_differences
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.method_spec import Spec
from cefi.core.storage import read_json

# Rows that agree in these columns are the same cell but for the seed.
CELL = ["experiment", "dataset", "shared_set", "encoders", "partition", "devices", "sweep"]
PANEL = [column for column in CELL if column != "partition"]
SCORED = [*CELL, "seed", "method", "ablation"]
NEEDED = ("metrics", "label_counts", "rounds")


@dataclass(frozen=True)
class Results:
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

    def only(self, methods: Sequence[str]) -> "Results":
        """Those methods' rows, in that order within each cell."""
        kept = {
            name: (rows := getattr(self, name))[rows["method"].isin(methods)]
            for name in ("metrics", "rounds", "traffic", "privacy")
        }
        for name in ("metrics", "privacy"):
            rows = kept[name].reset_index(drop=True)
            cell = rows.groupby(CELL, sort=False).ngroup().to_numpy(int)
            place = cell * len(methods) + [methods.index(method) for method in rows["method"]]
            kept[name] = rows.iloc[place.argsort(kind="stable")]
        analyses = [found for found in self.analyses if found.get("method", "") in ("", *methods)]
        return replace(self, analyses=analyses, **kept)

    def within(self, is_kept: Callable[[Mapping[Any, Any]], bool]) -> "Results":
        """Some of its cells. A row that lacks its cell's sweep has none."""
        kept = {}
        for name in ("metrics", "label_counts", "rounds", "traffic", "privacy"):
            rows = getattr(self, name)
            keys = rows.reindex(columns=CELL, fill_value="")
            cells = {
                tuple(key.values()): is_kept(key)
                for key in keys.drop_duplicates().to_dict("records")
            }
            kept[name] = rows.loc[[cells[key] for key in keys.itertuples(index=False, name=None)]]
        return replace(self, analyses=list(filter(is_kept, self.analyses)), **kept)

    def of(self, experiment: str) -> "Results":
        return self.within(lambda key: key["experiment"] == experiment)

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
    """In the order of the suite, which is the order of the rows."""
    for values, part in rows.groupby(list(columns), sort=False):
        yield dict(zip(columns, values, strict=True)), part


def joined_cells(
    rows: pd.DataFrame, must_agree: bool = True
) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Experiments may share a cell. Those of its same seeds and marks become one, unless they
    `must_agree` on a method and do not."""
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
    abouts = [read_about(folder) for folder in folders]
    tables = {name: [read_table(folder, name) for folder in folders] for name in NEEDED}
    metrics = pd.concat(tables["metrics"], ignore_index=True)
    if len(twice := metrics[metrics.duplicated(records.KEY)]):
        key = ", ".join(f"{column}={twice.iloc[0][column]}" for column in records.KEY)
        raise CefiError(f"two rows of metrics have one key: {key}. Give each cell once.")
    if len(
        mixed := [key for key, part in groups(metrics, CELL) if part["evaluate_on"].nunique() > 1]
    ):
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
    return Results(
        list(dict.fromkeys(about["suite"] for about in abouts)),
        {name: title for about in abouts for name, title in about["titles"].items()},
        _marked_incomplete(metrics, missing).assign(
            own=metrics["site_accuracy"].fillna(metrics["mix_accuracy"])
        ),
        pd.concat(tables["label_counts"], ignore_index=True),
        pd.concat(tables["rounds"], ignore_index=True),
        _optional(folders, "traffic"),
        _optional(folders, "privacy"),
        analyses,
        {name: data for about in abouts for name, data in about["datasets"].items()},
        [found for about in abouts for found in about["environments"]],
        missing,
        _frozen(configs.values()),
        {k: Spec(**v) for about in abouts for k, v in about.get("methods", {}).items()},
        [note.read_text("utf-8") for f in folders if (note := f / "NOTE.txt").is_file()],
    )


def _frozen(configs: Iterable[dict[str, Any]]) -> set[str]:
    encoders, setups = set(registry.ENCODERS), dict(registry.SETUPS)
    for config in configs:
        encoders, setups = encoders | set(config["encoders"]), setups | config["setups"]
    return encoders | {name for name, members in setups.items() if members[0] in encoders}


def _check_alike(folders: Iterable[tuple[Path, Definitions, pd.DataFrame]]) -> None:
    """Rows that two folders hold of one cell are averaged, or compared."""
    runs = [(path, own, set(rows[CELL].itertuples(index=False))) for path, own, rows in folders]
    for (first, ours, our_cells), (second, theirs, their_cells) in combinations(runs, 2):
        if shared := sorted({cell[0] for cell in our_cells & their_cells}):
            differences = [d for name in shared for d in setting_differences(ours, theirs, name)]
            differences += name_differences(ours, theirs, ours.names(shared) & theirs.names(shared))
            if differences:
                raise CefiError(f"{first} and {second} {differences[0]}. Report them apart.")


def _optional(folders: Sequence[Path], name: str) -> pd.DataFrame:
    """A folder of an earlier release, or one that was pared down for a report, may lack it."""
    found = [read_table(f, name) for f in folders if (f / f"{name}.csv").exists()]
    return pd.concat(found) if found else pd.DataFrame(columns=records.TABLES[name])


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
    """What one run lacks, another may have. A gap with a `method` is that method's alone."""

    def key(row: Mapping[str, Any], what: str, method: str) -> tuple[str, ...]:
        return (*(str(row[column]) for column in [*CELL, "seed"]), what, method)

    done = {key(found, found["analysis"], found.get("method", "")) for found in analyses}
    for row in scored:
        method = records.method_name(row["method"], row["ablation"])
        done |= {key(row, "scores", ""), key(row, "scores", method)}
    keyed = {key(gap, gap["what"], gap.get("method", "")): gap for gap in gaps}
    return [gap for found, gap in keyed.items() if found not in done]


def _marked_incomplete(metrics: pd.DataFrame, missing: list[dict[str, Any]]) -> pd.DataFrame:
    """A mean over fewer seeds than were planned says so wherever it appears."""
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
