"""Whether what the cache holds was made from today's files, code and upstream results.

A job's name covers its settings. Its record holds the rest: a digest of its code, a `stamp` that is
new each time that it runs, the stamps of the records that it was made from, and, if it stands for
files outside the cache, their fingerprint.
"""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from cefi.bench.plan.digest import digest, is_ours, source_of, tracked
from cefi.bench.plan.inputs import fingerprint, source_fingerprint
from cefi.bench.plan.job import CACHE, Job, check_format
from cefi.bench.plan.plan import Plan


class Code:
    """The source that a plan's jobs run, as it was when first asked for."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._found: dict[frozenset[str], tuple[str, list[str]]] = {}

    def digest(self, job: Job) -> str:
        return self._of(job)[0]

    def named_digest(self, job: Job) -> str:
        """The digest of the code that the job names, without that of its stage."""
        return self._tracked(_named_modules(job))[0]

    def plugins(self, job: Job) -> list[str]:
        """The user's own files among the job's code."""
        return self._of(job)[1]

    def digests(self) -> list[str]:
        return sorted(set(map(self.digest, self.plan.jobs.values())))

    def _of(self, job: Job) -> tuple[str, list[str]]:
        return self._tracked(_named_modules(job) | {f"cefi.bench.stages.{job.stage}"})

    def _tracked(self, roots: frozenset[str]) -> tuple[str, list[str]]:
        search = self.plan.plugin_path
        if roots not in self._found:
            code = tracked(roots, search)
            plugins = [str(source_of(module, search)) for module in code if not is_ours(module)]
            self._found[roots] = digest([sorted(roots), code]), plugins
        return self._found[roots]


def _named_modules(job: Job) -> frozenset[str]:
    return frozenset(path.partition(":")[0] for path in job.code)


class Freshness:
    """Says which jobs are current. It keeps each answer, so make a new one after a job has run.

    Args:
        code: the digests that count as today's, or None to accept any code. They are handed in,
            since a job's Python may differ from the planner's, and digest the same source apart.
    """

    def __init__(self, code: Collection[str] | None) -> None:
        self._code = None if code is None else set(code)
        self._stamps: dict[str, str | None] = {}

    def is_current(self, job: Job) -> bool:
        return self.stamp(job) is not None

    def stamp(self, job: Job) -> str | None:
        """The stamp of the job's record, if that record is current."""
        if job.folder not in self._stamps:
            record = _read(job)
            self._stamps[job.folder] = record["stamp"] if self._holds(job, record) else None
        return self._stamps[job.folder]

    def _holds(self, job: Job, record: dict[str, Any]) -> bool:
        if "stamp" not in record or (self._code is not None and record["code"] not in self._code):
            return False
        if record["upstream"] != {parent.folder: self.stamp(parent) for parent in job.parents}:
            return False
        if "fingerprint" not in record:
            return True
        return source_fingerprint(job.values) in (None, record["fingerprint"])


def _read(job: Job) -> dict[str, Any]:
    """The job's record, or nothing if that is absent or damaged."""
    try:
        record: dict[str, Any] = json.loads(Path(job.record).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    check_format(record, job.folder)
    return record


class OutputStamp:
    """Says whether a suite's results folder or report is current. Neither is in the cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = Path(CACHE, "seals", f"{folder.parent.name}-{folder.name}")

    def text(self, made_from: Iterable[object]) -> str:
        """A digest of these, and of the folder's files, which a merge or a checkout may replace."""
        return digest([*made_from, self.contents()])

    def contents(self) -> str:
        files = [path for path in sorted(self.folder.glob("[!.]*")) if path.is_file()]
        return fingerprint(files, self.folder)

    def holds(self, made_from: Iterable[object]) -> bool:
        return self.path.exists() and self.path.read_bytes() == self.text(made_from).encode()
