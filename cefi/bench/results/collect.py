"""Gathers a suite's finished jobs into `results/SUITE`, and lists those that have not finished."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cefi.bench.plan import rehearsal
from cefi.bench.plan.attack_jobs import PlannedAttack
from cefi.bench.plan.freshness import Code, Freshness
from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.job import Job, canonical, slug
from cefi.bench.plan.paper_items import item_of
from cefi.bench.plan.plan import Plan, PlannedCell
from cefi.bench.results import records
from cefi.bench.results.contents import contents_of
from cefi.bench.results.departures import analysis_marks, cell_marks, entry_marks
from cefi.bench.results.folder import findings, install
from cefi.bench.results.merge import Shard, conflicts, write_merged
from cefi.bench.results.written import draft_beside
from cefi.bench.stages.score import Scorer
from cefi.bench.stages.task import Record, Task, read_record
from cefi.core.errors import CefiError
from cefi.core.storage import Array, read_arrays, write_arrays, write_json


def collect(plan: Plan, out: Path, freshness: Freshness | None = None) -> None:
    """Writes the results of the plan's finished jobs to `out`.

    A job counts as finished only if its record is current; by default, for the code as it is.
    """
    with draft_beside(out) as draft, draft_beside(out) as both, draft_beside(out) as joined:
        collector = Collector(plan, draft, freshness or Freshness(Code(plan).digests()))
        for planned in plan.cells:
            collector.add_cell(planned)
        collector.write()
        if findings(out) and not findings(draft):
            raise CefiError(f"no job has finished, so the results in {out} are left as they are")
        whole = _beside_the_others(plan, draft, both) if plan.suite.beside else draft
        install(_with_the_rest(plan, out, whole, joined), out)


def _beside_the_others(plan: Plan, draft: Path, both: Path) -> Path:
    """Joins the run's results with those that the suite's `beside` has of the same experiments."""
    others, own = Shard.read(Path(plan.names.path(str(plan.suite.beside)))), Shard.read(draft)
    others.experiments = [name for name in others.experiments if name in own.experiments]
    others.config["suite"] = others.about["suite"] = plan.suite.suite
    for conflict in conflicts(others, own):
        raise CefiError(f"{others.folder} and this run {conflict}, so they cannot be compared")
    write_merged([others, own], both)
    return both


def _with_the_rest(plan: Plan, out: Path, draft: Path, joined: Path) -> Path:
    """The suite's experiments that `only` leaves out keep their results, if these can be merged."""
    with suppress(CefiError):
        earlier, suite = Shard.read(out), plan.suite
        known = [name for name in earlier.experiments if name in suite.experiments or item_of(name)]
        earlier.experiments = [name for name in known if name not in (suite.only or ())]
        if plan.suite.only and earlier.experiments:
            write_merged([earlier, Shard.read(draft)], joined)
            return joined
    return draft


def _entry_key(cell: Cell, entry: Entry) -> Record:
    variant = "; ".join(filter(None, [entry.ablation, cell.sweep]))
    return {"method": entry.method, "variant": variant, "ablation": entry.ablation}


class Collector:
    def __init__(self, plan: Plan, out: Path, freshness: Freshness) -> None:
        self.plan, self.out, self.finished = plan, out, freshness.is_current
        self.tables: dict[str, list[Record]] = defaultdict(list)
        self.analyses: list[Record] = []
        self.missing: list[Record] = []
        self.datasets: dict[str, Record] = {}
        self.methods: dict[str, Record] = {}
        self.record = cache(lambda job: read_record(Path(job.folder)))

    def add_cell(self, planned: PlannedCell) -> None:
        key = planned.cell.key()
        if self.finished(planned.score):
            predictions = read_arrays(Path(planned.score.folder) / "predictions.npz")
            self._add_scores(
                planned, dict(enumerate(self.record(planned.score)["entries"])), predictions
            )
        else:
            self._score_what_finished(planned)
        for job in planned.analyses:
            about = {"analysis": job.settings["analysis"], "method": job.settings["studied"]}
            if self.finished(job):
                marks = self._joined(self._marks(planned) + analysis_marks(planned.cell, job))
                self.analyses.append(
                    {**key, **about, "marks": marks, "result": self.record(job)["result"]}
                )
            else:
                self._add_gap(planned, about["analysis"], job, about["method"])
        for attack in planned.attacks:
            self._add_attack(planned, attack)

    def _add_attack(self, planned: PlannedCell, attack: PlannedAttack) -> None:
        cell, entry, job = planned.cell, attack.entry, attack.job
        step, method = job.settings["analysis"], records.method_name(entry.method, entry.ablation)
        if not self.finished(job):
            self._add_gap(planned, step, job, method)
            return
        result = dict(self.record(job)["result"])
        about = {
            **cell.key(),
            "marks": self._joined(self._marks(planned) + entry_marks(cell, entry, [job])),
        }
        which = {**_entry_key(cell, entry), "defence": entry.settings.defence.name}
        which["commit"] = self._commit(job)
        self.tables["privacy"] += [{**about, **which, **row} for row in result.pop("rows")]
        self.analyses.append({**about, "analysis": step, "method": method, "result": result})

    def _add_gap(self, planned: PlannedCell, what: str, job: Job, method: str = "") -> None:
        first = next((early for early in job.lineage(set()) if not self.finished(early)), job)
        gap = {**planned.cell.key(), "what": what, "job": first.folder}
        self.missing.append(gap | ({"method": method} if method else {}))

    def _score_what_finished(self, planned: PlannedCell) -> None:
        """One job scores all of a cell's methods. Where one fails, the others keep their rows."""
        score, entries = planned.score, planned.cell.entries
        answers = [score.upstream[f"answers_{index}"] for index in range(len(entries))]
        ready = [index for index, jobs in enumerate(answers) if all(map(self.finished, jobs))]
        if len(ready) in (0, len(entries)) or not self.finished(score.upstream["partition"][0]):
            self._add_gap(planned, "scores", score)
            return
        where = {"folder": score.folder, "upstream": score.upstream_folders}
        scorer = Scorer(Task({"settings": score.settings, **where}))
        self._add_scores(
            planned, {index: scorer.entry(index) for index in ready}, scorer.predictions
        )
        for index, (entry, jobs) in enumerate(zip(entries, answers, strict=True)):
            if index not in ready:
                job = next(job for job in jobs if not self.finished(job))
                method = records.method_name(entry.method, entry.ablation)
                self._add_gap(planned, "scores", job, method)

    def _commit(self, job: Job) -> str:
        return str(self.record(job)["provenance"]["commit"] or "")

    def _joined(self, marks: list[str]) -> str:
        """In a rehearsal, nearly every setting is changed."""
        return rehearsal.MARK if self.plan.suite.rehearse else "; ".join(marks)

    def _marks(self, planned: PlannedCell) -> list[str]:
        marks = cell_marks(planned.cell, self.plan.names)
        for job in filter(self.finished, planned.score.lineage(set())):
            if job.stage == "dataset":
                data, published = self.record(job), self.plan.names.published(job.label)
                if data["is_limited"] or (published and tuple(data["size"]) != published.size):
                    marks.insert(0, "{} subset of {} + {}".format(job.label, *data["size"]))
            elif job.stage == "partition":
                marks += self.record(job).get("marks", [])
        return marks

    def _add_scores(
        self, planned: PlannedCell, entries: Mapping[int, Record], cached: Mapping[str, Array]
    ) -> None:
        cell, score = planned.cell, planned.score
        data, split, partition = (
            self.record(score.upstream[role][0]) for role in ("dataset", "split", "partition")
        )
        names, counts, sizes = data["class_names"], partition["class_counts"], split["sizes"]
        self.datasets[cell.dataset] = {k: data[k] for k in ("modality", "size", "shape", "notes")}
        self.tables["label_counts"] += [
            {**cell.key(), "device": device, "class": name, "samples": samples}
            for device, own in enumerate(counts)
            for name, samples in zip(names, own, strict=True)
        ]
        predictions = {name: cached[name] for name in ("rows", "labels")}
        marks = self._marks(planned)

        for index, found in entries.items():
            entry = cell.entries[index]
            key = {**cell.key(), **_entry_key(cell, entry)}
            jobs = score.upstream[f"answers_{index}"]
            described = self.record(jobs[0]).get("described", {})
            if described:
                self._describe(entry.method, described)
            changed = entry_marks(cell, entry, jobs, described.get("reads"))
            is_edge = cell.frozen and entry.spec.needs_common_encoder
            own_marks = [f"common encoder {planned.edge_encoder}"] if is_edge else []
            about = {
                "marks": self._joined(marks + changed + own_marks),
                "n_evaluation": sizes["evaluation"],
                "n_shared": found.get("shared", sizes["shared"]),
                "query_bytes": found["query_bytes"],
                "commit": self._commit(jobs[0]),
            }
            for row in found["rows"]:
                origin, excluded = row["origin"], found.get("excluded")
                own = {
                    "n_private": sum(counts[origin]),
                    "excluded_share": excluded and excluded[origin],
                }
                self.tables["metrics"].append({**key, **about, **row, **own})
                self.tables["per_class"] += [
                    {**key, **row, "class": name, "accuracy": accuracy}
                    for name, accuracy in zip(names, row["classes"], strict=True)
                ]
                name = "/".join(filter(None, [entry.method, entry.ablation, row["rule"]]))
                predictions[name] = cached[f"{index}/{row['rule']}"]
            self.tables["traffic"] += [
                {**key, "kind": kind, "bytes": sent} for kind, sent in found["ledger"].items()
            ]
            self.tables["rounds"] += [{**key, **row} for row in found.get("rounds", [])]
        file = f"{slug(cell.experiment)}-{score.name}.npz"
        about_cell = {"cell": canonical(cell.key())}
        write_arrays(self.out / "predictions" / file, predictions | about_cell, compress=True)

    def _describe(self, method: str, described: Record) -> None:
        """Notes a user's method, with the groups of settings that it has read in any cell."""
        earlier = self.methods.get(method, {}).get("reads", [])
        self.methods[method] = described | {"reads": sorted({*earlier, *described["reads"]})}

    def write(self) -> None:
        keys = [tuple(row[column] for column in records.KEY) for row in self.tables["metrics"]]
        if len(set(keys)) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise CefiError(
                f"two rows of metrics have the key {dict(zip(records.KEY, twice, strict=True))}"
            )

        environments: dict[str, Any] = {}
        for job in filter(self.finished, self.plan.jobs.values()):
            record, which = self.record(job), {"stage": job.stage, "job": job.name}
            environments[canonical(record["provenance"])] = record["provenance"]
            commit = record["provenance"]["commit"]
            self.tables["timings"].append({**which, "seconds": record["seconds"], "commit": commit})
            self.tables["curves"] += [
                {**which, "model": model, "epoch": epoch, **losses}
                for model, curve in record.get("curves", {}).items()
                for epoch, losses in enumerate(curve, 1)
            ]

        suite = self.plan.suite
        resolved = {
            cell.cell.experiment: cell.cell.settings.model_dump() for cell in self.plan.cells
        }
        write_json(self.out / "config.json", {**suite.model_dump(), "resolved_settings": resolved})
        write_json(self.out / "analyses.json", self.analyses, indent=None)
        about = {
            "format": records.FORMAT,
            "suite": suite.suite,
            "titles": {name: suite.experiments[name].title for name in resolved},
            "datasets": self.datasets,
            "methods": self.methods,
            "contents": contents_of(filter(self.finished, self.plan.jobs.values())),
            "environments": list(environments.values()),
            "missing": self.missing,
        }
        write_json(self.out / "provenance.json", about)
        for name in records.TABLES:
            records.write_table(self.out, name, self.tables[name])
