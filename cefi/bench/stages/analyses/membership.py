"""Fits the federation once with each of the victim's shadows, and asks who was in."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from cefi.bench.plan.estimators import AMONG_ESTIMATORS
from cefi.bench.stages.analyses.attacks import attacks_for, best_view
from cefi.bench.stages.analyses.shadows import Shadow, ShadowRecords
from cefi.bench.stages.participants import SHARED, SUSPECTS, Common, assembled
from cefi.bench.stages.task import Record, Task
from cefi.core.imports import resolve
from cefi.core.storage import Array
from cefi.privacy import membership
from cefi.privacy.attack_setup import AttackSetup
from cefi.privacy.reconstruction import guessed

MOST_SIGNALS = 64


def run(task: Task) -> Record:
    records, signals = ShadowRecords.read(task.one("shadows")), defaultdict[str, list[Array]](list)
    count = records.is_in.shape[1]
    labels, shapes = records.labels[:count], [(count, k) for k in range(1, MOST_SIGNALS + 1)]
    runs = resolve(AMONG_ESTIMATORS) if task.kind.has_estimators else _runs
    for suspects in runs(task, records):
        for name, attack in attacks_for(task, "membership").items():
            seen = guessed(attack, name, suspects, (count,), *shapes).cpu().numpy()
            signals[name].append(seen.reshape(count, -1))
    rows = [
        {"goal": "membership", "attack": name, "samples": records.is_in.size, **row}
        for name, found in signals.items()
        for row in _scored(
            task, membership.log_odds(np.stack(found), records.is_in, labels), records
        )
    ]
    return {"rows": rows}


def _runs(task: Task, records: ShadowRecords) -> Iterator[membership.Suspects]:
    """Yields what the party has after each fit."""
    common, settings, count = Common(task), task.settings.attack, records.is_in.shape[1]
    common.rows[SUSPECTS] = records.rows[:count]
    for number in range(settings.shadows):
        victim = Shadow(common, settings.victim, records, number)
        setup = AttackSetup(
            partial(assembled, task, stand_in=victim), settings.party, settings.victim
        )
        yield _suspects(task, setup, records.labels[:count])


def _suspects(task: Task, setup: AttackSetup, labels: Array) -> membership.Suspects:
    view, (answers, replies) = best_view(setup), setup.consult(SUSPECTS)
    features, shared = (
        view.features(part) if task.kind.has_local_models else view.packed(part).flatten(1).float()
        for part in (SUSPECTS, SHARED)
    )
    return membership.Suspects(
        task.tensor(labels),
        features,
        shared,
        setup.told_scores(),
        replies,
        answers,
        setup.transcript,
    )


def _scored(task: Task, odds: Array, records: ShadowRecords) -> Iterator[Record]:
    """One who has received nothing is right as often as it accuses wrongly."""
    for metric, rate in membership.RATES.items():
        low, high = membership.interval(odds, records.is_in, rate)
        value = membership.true_positives(odds, records.is_in, rate)
        yield {"metric": metric, "value": value, "low": low, "high": high, "baseline": rate}
    epsilon = membership.least_epsilon(odds, records.is_in, task.settings.privacy.delta)
    yield {"metric": "least_epsilon", "value": epsilon, "baseline": 0}
