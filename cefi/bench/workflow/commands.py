"""The inputs of each rule and the operands of its command. Knows no Snakemake."""

import json
from pathlib import Path
from typing import Protocol

from cefi.bench.plan.digest import digest
from cefi.bench.plan.job import Job, canonical
from cefi.bench.plan.placement import Placement
from cefi.bench.plan.plan import Plan
from cefi.core.paths import PACKAGE, bundled
from cefi.data import catalogue
from cefi.data.sources import files_under, fingerprint


class Wildcards(Protocol):
    job: str


class Commands:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.name = plan, plan.suite.suite
        self.results, self.reports = f"results/{self.name}", f"reports/{self.name}"

    def inputs(self, wildcards: Wildcards) -> list[str]:
        return [parent.record for parent in self.plan.jobs[wildcards.job].parents]

    def task(self, wildcards: Wildcards) -> str:
        """All that a job depends on, as one string: the only kind of param that is tracked well."""
        job = self.plan.jobs[wildcards.job]
        modules = {f"cefi.bench.stages.{job.stage}", *(path.partition(":")[0] for path in job.code)}
        task = {
            "stage": job.stage,
            "folder": job.folder,
            "settings": job.settings,
            "upstream": job.upstream_folders,
            "code": digest(frozenset(modules), self.plan.plugin_path),
        }
        if job.stage in ("fetch", "weights"):
            task["revision"] = _revision(job)
        return canonical(task)

    def last_records(self) -> list[str]:
        cells = self.plan.cells
        return list({job.record: None for cell in cells for job in (cell.score, *cell.analyses)})

    def collection(self, wildcards: object = None) -> str:
        """The suite, less what only says where jobs run, and a digest of the collecting code."""
        placement = set(Placement.model_fields)
        suite = self.plan.suite.model_dump(mode="json", exclude=placement)
        # Not sorted: the report follows the order of the suite's experiments.
        return json.dumps(
            {"suite": suite, "code": digest(frozenset({"cefi.bench.results.collect"}))}
        )

    def report_sources(self) -> list[str]:
        """The reporting code is a plain input: editing it remakes the report and nothing else."""
        sources = [
            *(PACKAGE / "bench/report").rglob("*.py"),
            *(PACKAGE / "bench/report").glob("*.html"),
        ]
        return [*map(str, sorted(sources)), str(bundled("config/published.csv"))]


def source_files(settings: dict[str, str]) -> list[Path]:
    """The files that a `fetch` or `weights` job stands for."""
    if settings.get("data_dir"):
        return catalogue.DATASETS[settings["published"]].source.found(Path(settings["data_dir"]))
    return files_under(Path(settings["path"])) if settings.get("path") else []


def _revision(job: Job) -> str:
    """A word that changes when the job's source files do, but not because it downloaded them."""
    files = source_files(dict(job.settings))
    now = fingerprint(files)
    try:
        last = json.loads(Path(job.record).read_bytes())
        return str(last["revision"]) if not files or last["fingerprint"] == now else now
    except (OSError, ValueError, KeyError):
        return now
