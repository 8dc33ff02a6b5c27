"""Joins the results folders of runs made apart into one. It needs none of their caches."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from cefi.bench.plan.job import canonical
from cefi.bench.results import records
from cefi.bench.results.definitions import KINDS, Definitions, name_differences, setting_differences
from cefi.bench.results.folder import install, predictions_in
from cefi.bench.results.reader import SCORED, read_about, read_table, still_missing
from cefi.bench.results.written import draft_beside
from cefi.core.errors import CefiError
from cefi.core.storage import read_json, write_json, write_text, writing

Row = dict[str, Any]
OPTIONAL = ("per_class", "curves", "timings", "privacy")  # large, or not in every folder
CELL = [*records.CELL, "sweep"]


@dataclass
class Shard:
    """A results folder, of which only `experiments` count."""

    folder: Path
    about: Row
    config: Row
    experiments: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Shard":
        about = read_about(folder)
        return cls(folder, about, read_json(folder / "config.json"), list(about["titles"]))

    @property
    def definitions(self) -> Definitions:
        return Definitions(self.config, self.about.get("contents", {}))

    def names(self) -> set[tuple[str, str]]:
        return self.definitions.names(self.experiments)

    def cells(self) -> set[tuple[str, ...]]:
        return {tuple(records.unguarded(row[c]) for c in CELL) for row in self.table("metrics")}

    def own(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row["experiment"] in self.experiments]

    def table(self, name: str) -> list[Row]:
        """As text, so that every digit stays as it was written."""
        path = self.folder / f"{name}.csv"
        if name in OPTIONAL and not path.exists():
            return []
        read_table(self.folder, name)  # refuses a damaged file
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return [row for row in rows if "job" in row or _experiment(row) in self.experiments]

    def predictions(self) -> list[Path]:
        cells = predictions_in(self.folder).items()
        return [path for path, cell in cells if json.loads(cell)["experiment"] in self.experiments]


def merge(folders: Sequence[Path], out: Path, replace: bool = False) -> None:
    """With `replace`, an experiment that clashes is taken from the last folder that has it."""
    shards = [Shard.read(folder) for folder in folders]
    is_among = any(shard.folder.resolve() == out.resolve() for shard in shards)
    if not is_among and out.exists() and any(out.iterdir()):
        raise CefiError(f"{out} is not empty. Name it among the folders to merge, or a new one.")
    for shard, later in combinations(shards, 2) if replace else ():
        shard.experiments = [e for e in shard.experiments if not _clashes(shard, later, e)]
    for shard, later in combinations(shards, 2):  # before `out` is made
        _check_apart(shard, later)
    with draft_beside(out) as draft:
        write_merged(shards, draft)
        install(draft, out)


def _clashes(first: Shard, second: Shard, experiment: str) -> bool:
    if experiment not in second.experiments:
        return False
    try:
        _check_apart(*(Shard(s.folder, s.about, s.config, [experiment]) for s in (first, second)))
    except CefiError:
        return True
    return False


def write_merged(shards: list[Shard], out: Path) -> None:
    for shard, later in combinations(shards, 2):
        _check_apart(shard, later)
    config = _config(shards)
    tables = {name: _table(shards, name, config["only"]) for name in records.TABLES}
    analyses = [row for s in shards for row in s.own(read_json(s.folder / "analyses.json"))]
    about = _about(shards, config["only"], tables["metrics"], analyses)
    for path in (path for shard in shards for path in shard.predictions()):
        with writing(out / "predictions" / path.name) as file:
            file.write(path.read_bytes())
    write_json(out / "config.json", config)
    write_json(out / "analyses.json", analyses, indent=None)
    write_json(out / "provenance.json", about)
    for name in records.TABLES:
        text = io.StringIO()
        writer = csv.DictWriter(text, records.TABLES[name], "", "ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(tables[name])
        write_text(out / f"{name}.csv", text.getvalue())


def _experiment(row: Row) -> str:
    return records.unguarded(row["experiment"])


def _check_apart(first: Shard, second: Shard) -> None:
    both = f"{first.folder} and {second.folder}"
    remedy = "Add --replace to keep only the later run of it."
    ours, theirs = first.definitions, second.definitions
    for name in sorted(set(first.experiments) & set(second.experiments)):
        if ours.grid(name) != theirs.grid(name):
            raise CefiError(f"{both} define the experiment {name!r} differently. {remedy}")
        for difference in setting_differences(ours, theirs, name):
            raise CefiError(f"{both} {difference}. {remedy}")
    # Also where their experiments differ: in one folder, a name has one meaning.
    for difference in name_differences(ours, theirs, first.names() & second.names()):
        raise CefiError(
            f"{both} {difference}. Give one another name; or run every experiment that uses it "
            "again, and add --replace."
        )
    if twice := first.cells() & second.cells():
        raise CefiError(f"{both} both hold a cell of the experiment {min(twice)[0]!r}. {remedy}")


def _config(shards: list[Shard]) -> Row:
    """The last folder's suite, with each experiment as it was run."""
    config = {**shards[-1].config, "suite": shards[0].config["suite"]}
    for key in KINDS:
        config[key] = {name: value for s in shards for name, value in s.config[key].items()}
    for shard in shards:  # a definition that was run goes before one that was only written down
        for key, name in sorted(shard.names()):
            if name in shard.config[key]:
                config[key][name] = shard.config[key][name]
            else:
                config[key].pop(name, None)
    run: Row = {}
    for shard in shards:
        for name in shard.experiments:
            own = shard.config["experiments"][name]
            seeds = [*run[name]["seed"], *own["seed"]] if name in run else own["seed"]
            split = shard.definitions.evaluate_on(name)
            own_split = own["evaluate_on"] if split == config["evaluate_on"] else split
            run[name] = {**own, "seed": list(dict.fromkeys(seeds)), "evaluate_on": own_split}
    config["experiments"] = config["experiments"] | run
    config["only"] = [name for name in config["experiments"] if name in run]
    inherited = {name: s.definitions.suite_settings(name) for s in shards for name in s.experiments}
    config["suite_settings"] = {n: own for n, own in inherited.items() if own != config["settings"]}
    resolved = {name: s.config["resolved_settings"][name] for s in shards for name in s.experiments}
    return {**config, "resolved_settings": {name: resolved[name] for name in config["only"]}}


def _table(shards: list[Shard], name: str, order: list[str]) -> list[Row]:
    parts = [shard.table(name) for shard in shards]
    if "job" not in records.TABLES[name]:
        rows = (row for part in parts for row in part)
        return sorted(rows, key=lambda row: order.index(_experiment(row)))
    last = {_job_run(row): i for i, part in enumerate(parts) for row in part}
    return [row for i, part in enumerate(parts) for row in part if last[_job_run(row)] == i]


def _job_run(row: Row) -> tuple[str, str, str | None]:
    """Shards may share a job. Its runs at two commits can differ, so `timings` lists both."""
    return row["stage"], row["job"], row.get("commit")


def _about(shards: list[Shard], order: list[str], metrics: list[Row], analyses: list[Row]) -> Row:
    titles = {name: s.about["titles"][name] for s in shards for name in s.experiments}
    environments = {canonical(run): run for s in shards for run in s.about["environments"]}
    scored = [{column: records.unguarded(row[column]) for column in SCORED} for row in metrics]
    gaps = [gap for shard in shards for gap in shard.own(shard.about["missing"])]
    return {
        "format": records.FORMAT,
        "suite": shards[0].about["suite"],
        "titles": {name: titles[name] for name in order},
        "datasets": {name: data for s in shards for name, data in s.about["datasets"].items()},
        "methods": {k: v for s in shards for k, v in s.about.get("methods", {}).items()},
        "contents": _contents(shards),
        "environments": list(environments.values()),
        "missing": still_missing(gaps, scored, analyses),
    }


def _contents(shards: list[Shard]) -> Row:
    contents: Row = {}
    for shard in shards:
        for key, name in sorted(shard.names()):
            if parts := shard.definitions.contents.get(key, {}).get(name):
                contents.setdefault(key, {}).setdefault(name, {}).update(parts)
    return contents
