"""The jobs of a cell's attacks. Each fits a method again, with a tap on the transport."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cefi.bench.plan.analyses import STEPS
from cefi.bench.plan.graph import CellGraph, dump
from cefi.bench.plan.grid import Entry
from cefi.bench.plan.job import Job
from cefi.core.attacks import check_modality, paths_of
from cefi.core.errors import CefiError

OF_SHADOWS = {"victim", "shadows", "candidates", "planted"}


@dataclass(frozen=True)
class PlannedAttack:
    entry: Entry
    job: Job


def attack_jobs(graph: CellGraph) -> Iterator[PlannedAttack]:
    wanted = {str(goal): paths_of(goal, names) for goal, names in graph.experiment.attacks.items()}
    check_modality(wanted.get("reconstruction", ()), graph.cell.modality)
    membership = {goal: wanted.pop(goal) for goal in wanted.keys() & {"membership"}}
    for entry in graph.cell.entries:
        if entry.sends and not (entry.recipe and entry.recipe.is_idealised):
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
    values |= {"analysis": step, "attacks": attacks, **dump(entry.settings, "attack")}
    cost = sum(job.cost for job in fits) + 50
    if step == "membership":
        upstream["shadows"], cost = [_shadows(graph, entry, upstream)], cost * attack.shadows
    paths = [path for named in attacks.values() for path in named.values()]
    code = [STEPS[step], *paths, *(path for job in fits for path in job.code)]
    return graph.job("analyse", f"{graph.label}-{step}", values, upstream, code, cost)


def _shadows(graph: CellGraph, entry: Entry, fitted_from: dict[str, list[Job]]) -> Job:
    """All the methods of a cell share the victim's models."""
    attack = entry.settings.attack
    upstream = {r: jobs for r, jobs in fitted_from.items() if r in ("partition", "local", "encode")}
    values = {"analysis": "shadows", "attack": attack.model_dump(include=OF_SHADOWS)}
    local = upstream.get("local", [])
    code = [STEPS["shadows"], *(path for job in local for path in job.code)]
    cost = sum(job.cost for job in local) * attack.shadows / graph.cell.devices + 1
    return graph.job("analyse", f"{graph.label}-shadows", values, upstream, code, cost)
