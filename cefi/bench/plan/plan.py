"""A validated suite with all of its jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cefi.bench.plan.analysis_jobs import analysis_jobs
from cefi.bench.plan.attack_jobs import PlannedAttack, attack_jobs
from cefi.bench.plan.digest import source_of
from cefi.bench.plan.graph import CellGraph
from cefi.bench.plan.grid import Cell, cells
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.bench.plan.suite import Suite
from cefi.bench.plan.suite_file import SuiteFile, merged
from cefi.bench.plan.tuning import fewer_trials, tuned
from cefi.core.errors import CefiError
from cefi.core.paths import bundled
from cefi.core.validation import LocatedError, Place, at, validate


@dataclass(frozen=True)
class PlannedCell:
    cell: Cell
    score: Job
    analyses: list[Job]
    attacks: list[PlannedAttack]
    edge_encoder: str

    @property
    def last_jobs(self) -> list[Job]:
        return [self.score, *self.analyses, *(attack.job for attack in self.attacks)]


class Plan:
    def __init__(self, suite: Suite) -> None:
        with at("only"):
            suite = suite.as_asked()
        with at("tune"):
            self.notes = fewer_trials(suite)
            self.suite = suite = tuned(suite)
        self.names = Names(suite)
        self.plugin_path = tuple(self.names.path(path) for path in suite.plugin_path)
        self.cells = []
        self.jobs: dict[str, Job] = {}
        seen: set[str] = set()
        for cell in cells(suite):
            with at("experiments", cell.experiment):
                graph = CellGraph(cell, self.names)
                analyses, attacks = list(analysis_jobs(graph)), list(attack_jobs(graph))
                planned = PlannedCell(cell, graph.score(), analyses, attacks, graph.edge_encoder)
                for last in planned.last_jobs:
                    for job in last.lineage(seen):
                        self._check_plugins(job)
                        self.jobs[job.name] = job
            self.cells.append(planned)

    @property
    def last_jobs(self) -> list[Job]:
        """The jobs whose records the results are collected from."""
        last = (job for cell in self.cells for job in cell.last_jobs)
        return list({job.name: job for job in last}.values())

    def _check_plugins(self, job: Job) -> None:
        for path in job.code:
            top = path.partition(":")[0].partition(".")[0]
            if top == "cefi" or source_of(path.partition(":")[0], self.plugin_path):
                continue
            if not find_spec(top):
                where = ", ".join(self.plugin_path)
                raise CefiError(f"cannot find the module of {path!r}, installed or in {where}")


def load_plan(config: Mapping[str, Any], config_files: Sequence[str | Path] = ()) -> Plan:
    """The plan for Snakemake's `config`, which holds `config_files` with `--config` over them.

    The default suite is read only where no other is given, so that its experiments leak into none.
    """
    config = dict(config)
    files = [SuiteFile(Path(path)) for path in config_files]
    if named := config.pop("suite_file", None):
        files.insert(0, SuiteFile(Path(named)))
        config = merged(files[0].content, config)
    elif not config.keys() & {"experiments", "suite"}:
        files.insert(0, SuiteFile(bundled("config/quick.yaml")))
        config = merged(files[0].content, config)
    if files:
        config.setdefault("suite", "_".join(files[0].path.stem.split()))
    try:
        return Plan(validate(Suite, config))
    except LocatedError as error:
        raise CefiError(f"{_where(error.place, files, config)}: {error}") from error


def _where(place: Place, files: list[SuiteFile], config: Mapping[str, Any]) -> str:
    keys = ".".join(step for step in place if isinstance(step, str))
    nearest = max(reversed(files), key=lambda file: file.depth(place), default=None)
    if nearest and (depth := nearest.depth(place)):
        return f"{nearest.path}, line {nearest.lines[place[:depth]]}: {keys}"
    return f"{nearest.path if nearest and place[0] not in config else 'the command line'}: {keys}"
