"""The jobs of a cell's attacks. Each fits a method again, with a tap on the transport."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from cefi.bench.plan.analyses import STEPS
from cefi.bench.plan.estimators import AMONG_ESTIMATORS
from cefi.bench.plan.graph import CellGraph
from cefi.bench.plan.grid import Entry
from cefi.bench.plan.job import Job
from cefi.bench.plan.kind import Kind
from cefi.core.attacks import check_modality, paths_of
from cefi.core.errors import CefiError
from cefi.core.settings import Training
from cefi.data.catalogue import MADE_UP
from cefi.methods.catalogue import values_of

_OF_DECODER = (*Training.model_fields, "channels", "validation_fraction", "patience")
DECODER = [f"attack.{key}" for key in _OF_DECODER]
SHADOWS = [f"attack.{key}" for key in ("victim", "shadows", "candidates", "planted")]
OF_SHADOWS = ("partition", "local", "encode")
READS = {
    "attacks": [f"attack.{key}" for key in ("party", "victim", "known_queries", "queries")],
    "membership": [*SHADOWS, "attack.party", "privacy"],
}


@dataclass(frozen=True)
class PlannedAttack:
    entry: Entry
    job: Job


def attack_jobs(graph: CellGraph) -> Iterator[PlannedAttack]:
    wanted = {str(goal): paths_of(goal, names) for goal, names in graph.experiment.attacks.items()}
    check_modality(wanted.get("reconstruction", ()), graph.cell.modality)
    membership = {goal: wanted.pop(goal) for goal in wanted.keys() & {"membership"}}
    if wanted and graph.has_estimators:
        raise CefiError(f"{graph.cell.encoders} can be attacked only for membership")
    if membership and graph.cell.shared_set == MADE_UP and not graph.has_estimators:
        raise CefiError(
            "networks make their rows up once, and not in each run of the membership attack. "
            "To attack made-up rows, give `encoders: logistic_regression`."
        )
    for entry in graph.cell.entries:
        if entry.spec.cooperates and not entry.spec.is_idealised:
            for step, attacks in (("attacks", wanted), ("membership", membership)):
                if attacks:
                    yield PlannedAttack(entry, _job(graph, entry, step, attacks))


def _job(graph: CellGraph, entry: Entry, step: str, attacks: dict[str, dict[str, str]]) -> Job:
    attack, devices = entry.settings.attack, graph.cell.devices
    if attack.party == attack.victim or max(attack.party, attack.victim) >= devices:
        raise CefiError(f"attack.party and attack.victim must be two of the {devices} devices")
    fit = graph.answers(entry)[0]
    upstream = {role: list(jobs) for role, jobs in fit.upstream.items()}
    fits = [*upstream.pop("align", []), fit]
    values: dict[str, Any] = {key: value for job in fits for key, value in job.settings.items()}
    paths = [path for named in attacks.values() for path in named.values()]
    keys = READS[step] + DECODER * any(path.endswith(":decoder") for path in paths)
    keys += ["attack"] * any(not path.startswith("cefi.") for path in paths)
    values |= {"analysis": step, "attacks": attacks, **values_of(entry.settings, keys)}
    if step == "membership":
        upstream["shadows"] = [_shadows(graph, entry, fit)]
    code = [STEPS[step], *paths, *(path for job in fits for path in job.code)]
    code += [AMONG_ESTIMATORS] * graph.has_estimators
    kind, parts = replace(fit.kind, is_aligned=False), [part for job in fits for part in job.parts]
    return graph.job("analyse", f"{graph.label}-{step}", values, upstream, code, kind, parts)


def _shadows(graph: CellGraph, entry: Entry, fit: Job) -> Job:
    """All the methods of a cell share the victim's models."""
    upstream = {role: list(jobs) for role, jobs in fit.upstream.items() if role in OF_SHADOWS}
    values = {"analysis": "shadows", **values_of(entry.settings, SHADOWS)}
    local = upstream.get("local", [])
    code = [STEPS["shadows"], *(path for job in local for path in job.code)]
    kind = Kind(is_frozen=fit.kind.is_frozen, has_local_models=fit.kind.has_local_models)
    return graph.job("analyse", f"{graph.label}-shadows", values, upstream, code, kind)
