"""Joins the results folders of runs made apart into one. It needs none of their caches."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from cefi.bench.plan.job import canonical
from cefi.bench.results import records
from cefi.bench.results.definitions import Definitions, name_differences, setting_differences
from cefi.bench.results.folder import install, predictions_in
from cefi.bench.results.joined_config import joined_config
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
        return Definitions(self.config, self.about)

    def names(self) -> set[tuple[str, str]]:
        return self.definitions.names(self.experiments)

    def scored(self) -> set[tuple[str, ...]]:
        """Each cell and method that it has rows of."""
        columns = [*CELL, "method", "ablation"]
        return {tuple(records.unguarded(row[c]) for c in columns) for row in self.table("metrics")}

    def samples(self) -> dict[tuple[str, ...], str]:
        """By cell, device and class: how many private samples there are."""
        columns = [*CELL, "device", "class"]
        return {
            tuple(row[c] for c in columns): row["samples"] for row in self.table("label_counts")
        }

    def gaps(self, others: Iterable["Shard"]) -> list[Row]:
        """What it lacks. Beside other methods' runs, a cell is lacking for each of its own."""
        found = []
        for gap in self.own(self.about["missing"]):
            name, methods = gap["experiment"], self._entries(gap["experiment"])
            is_alike = all(o._entries(name) == methods for o in others if name in o.experiments)
            if is_alike or gap["what"] != "scores" or "method" in gap:
                found.append(gap)
            else:
                found += [gap | {"method": method} for method in sorted(methods)]
        return found

    def _entries(self, experiment: str) -> set[str]:
        own = self.config["experiments"][experiment]
        variants = (records.method_name(v["method"], name) for name, v in own["variants"].items())
        return {*own["methods"], *variants}

    def own(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row["experiment"] in self.experiments]

    def table(self, name: str) -> list[Row]:
        """A table's rows as text, so that every digit stays as it was written."""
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
    """Joins the folders. With `replace`, a clashing experiment is the last folder's that has it."""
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
    alone = (Shard(s.folder, s.about, s.config, [experiment]) for s in (first, second))
    return any(conflicts(*alone))


def write_merged(shards: list[Shard], out: Path) -> None:
    for shard, later in combinations(shards, 2):
        _check_apart(shard, later)
    config = joined_config([(shard.definitions, shard.experiments) for shard in shards])
    tables = {name: _table(shards, name, config["only"]) for name in records.TABLES}
    analyses = _analyses(shards)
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
    for conflict in conflicts(first, second):
        raise CefiError(
            f"{first.folder} and {second.folder} {conflict}. Give it another name in one of them. "
            "Or add --replace, which keeps only the later folder's run of each such experiment, "
            "and drops the earlier one's rows of all methods."
        )


def conflicts(first: Shard, second: Shard) -> Iterator[str]:
    """Why two folders cannot be joined, each as the end of a sentence about them."""
    ours, theirs = first.definitions, second.definitions
    for name in sorted(set(first.experiments) & set(second.experiments)):
        if ours.grid(name) != theirs.grid(name):
            yield f"define the experiment {name!r} differently"
        yield from setting_differences(ours, theirs, name)
    # Also where their experiments differ: in one folder, a name has one meaning.
    yield from name_differences(ours, theirs, first.names() & second.names())
    for experiment, *_, method, _ in sorted(first.scored() & second.scored()):
        yield f"both hold a cell of the experiment {experiment!r}, under {method}"
    one, other = first.samples(), second.samples()
    for key in sorted(one.keys() & other.keys()):
        if one[key] != other[key]:
            yield f"deal the samples of the experiment {key[0]!r} to the devices differently"


def _analyses(shards: list[Shard]) -> list[Row]:
    """Each analysis once, though runs of other methods may have made it again."""
    found: dict[str, Row] = {}
    for shard in shards:
        for row in shard.own(read_json(shard.folder / "analyses.json")):
            key = [row.get(column) for column in (*CELL, "analysis", "method")]
            found.setdefault(canonical(key), row)
    return list(found.values())


def _table(shards: list[Shard], name: str, order: list[str]) -> list[Row]:
    parts = [shard.table(name) for shard in shards]
    if "job" not in records.TABLES[name]:
        rows = [row for part in parts for row in part]
        if name == "label_counts":  # each run of a cell has them
            rows = list({canonical(row): row for row in rows}.values())
        return sorted(rows, key=lambda row: order.index(_experiment(row)))
    last = {_job_run(row): i for i, part in enumerate(parts) for row in part}
    return [row for i, part in enumerate(parts) for row in part if last[_job_run(row)] == i]


def _job_run(row: Row) -> tuple[str, str, str | None]:
    """Tells one run of a job from another. Shards may share a job, and run it at two commits."""
    return row["stage"], row["job"], row.get("commit")


def _about(shards: list[Shard], order: list[str], metrics: list[Row], analyses: list[Row]) -> Row:
    titles = {name: s.about["titles"][name] for s in shards for name in s.experiments}
    environments = {canonical(run): run for s in shards for run in s.about["environments"]}
    scored = [{column: records.unguarded(row[column]) for column in SCORED} for row in metrics]
    gaps = [gap for shard in shards for gap in shard.gaps(shards)]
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
