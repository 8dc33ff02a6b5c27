"""Fits the federation once with each of the victim's shadows, and asks who was in."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from cefi.bench.stages.analyses.attacks import attacks_for, best_view
from cefi.bench.stages.analyses.shadows import Shadow, ShadowRecords
from cefi.bench.stages.participants import SHARED, SUSPECTS, Common, assembled
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import Array
from cefi.privacy import membership
from cefi.privacy.attack_setup import AttackSetup
from cefi.privacy.reconstruction import guessed

MOST_SIGNALS = 64


def run(task: Task) -> Record:
    records, common, settings = (
        ShadowRecords.read(task.one("shadows")),
        Common(task),
        task.settings.attack,
    )
    count, signals = records.is_in.shape[1], defaultdict[str, list[Array]](list)
    common.rows[SUSPECTS], labels = records.rows[:count], records.labels[:count]
    shapes = [(count,), *((count, width) for width in range(1, MOST_SIGNALS + 1))]
    for number in range(settings.shadows):
        victim = Shadow(common, settings.victim, records, number)
        setup = AttackSetup(
            partial(assembled, task, stand_in=victim), settings.party, settings.victim
        )
        suspects = _suspects(task, setup, labels)
        for name, attack in attacks_for(task, "membership").items():
            found = guessed(attack, name, suspects, *shapes).cpu().numpy()
            signals[name].append(found.reshape(count, -1))
    rows = [
        {"goal": "membership", "attack": name, "samples": records.is_in.size, **row}
        for name, runs in signals.items()
        for row in _scored(
            task, membership.log_odds(np.stack(runs), records.is_in, labels), records
        )
    ]
    return {"rows": rows}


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
