"""The operands of each rule's command, and whether it is due. No Snakemake."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from cefi.bench.plan.digest import digest, is_ours, tracked
from cefi.bench.plan.freshness import Code, Freshness, OutputStamp
from cefi.bench.plan.job import canonical
from cefi.bench.plan.placement import Placement
from cefi.bench.plan.plan import Plan
from cefi.core.paths import PACKAGE, bundled
from cefi.data.sources import files_under


class Wildcards(Protocol):
    job: str


class Commands:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.name = plan, plan.suite.suite
        self.results, self.reports = f"results/{self.name}", f"reports/{self.name}"
        self.code = Code(plan)
        self.edits_are_harmless = False

    def task(self, wildcards: Wildcards) -> str:
        """All that a job is told, as one word of its command."""
        job = self.plan.jobs[wildcards.job]
        task = {
            "stage": job.stage,
            "folder": job.folder,
            "settings": job.values,
            "kind": asdict(job.kind),
            "upstream": job.upstream_folders,
            "code": self.code.digest(job),
            "named_code": self.code.named_digest(job),
            "modules": [path.partition(":")[0] for path in job.code if is_ours(path)],
            "plugins": self.code.plugins(job),
        }
        return canonical(task)

    def last_records(self) -> list[str]:
        return [job.record for job in self.plan.last_jobs]

    def accepted_code(self) -> list[str] | None:
        return None if self.edits_are_harmless else self.code.digests()

    def collection(self, wildcards: object = None) -> str:
        """The suite, less what only says where jobs run, and the digests of the code."""
        # Whether jobs ask for a card decides their precision, and so their names.
        where = Placement.model_fields.keys() - {"request_gpus"}
        suite = self.plan.suite.model_dump(mode="json", exclude=where)
        # Not sorted: the report follows the order of the suite's experiments.
        key = digest([suite, tracked(["cefi.bench.results.collect"]), self._others()])
        return json.dumps({"suite": suite, "key": key, "accepted": self.accepted_code()})

    def _others(self) -> str | None:
        """A fingerprint of the results that the suite is set beside."""
        beside = self.plan.suite.beside
        return beside and OutputStamp(Path(self.plan.names.path(beside))).contents()

    def report_key(self, wildcards: object = None) -> str:
        """A digest of the reporting code, its templates, and the paper's numbers."""
        files = files_under(PACKAGE / "bench/report")
        code = tracked(["cefi.bench.report.build"])
        others = [path for path in files if path.suffix != ".py" and ".pyc" not in path.name]
        others.append(bundled("config/published.csv"))
        return digest([code, *(path.read_bytes() for path in others)])

    def outdated(self, freshness: Freshness) -> list[str]:
        """The outputs that exist, but must be made again."""
        jobs = [job for job in self.plan.jobs.values() if Path(job.record).exists()]
        outputs = [job.record for job in jobs if not freshness.is_current(job)]
        results, reports = OutputStamp(Path(self.results)), OutputStamp(Path(self.reports))
        made_from = [
            json.loads(self.collection())["key"],
            *map(freshness.stamp, self.plan.last_jobs),
        ]
        # With no trace of it in the cache, the folder holds published or merged results.
        if (jobs or results.path.exists()) and (None in made_from or not results.holds(made_from)):
            outputs.append(f"{self.results}/metrics.csv")
        if not (reports.path.exists() and reports.holds([self.report_key(), results.contents()])):
            outputs.append(f"{self.reports}/index.html")
        return [output for output in outputs if Path(output).exists()]
