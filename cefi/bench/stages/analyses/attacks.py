"""One device attacks another's queries and its classifier, with what has reached it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cefi.bench.analysis.png import strip
from cefi.bench.stages.analyses import spaces
from cefi.bench.stages.participants import EVALUATION, SHARED, StoredParticipant, assembled
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.core.attacks import check_modality
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.privacy import regression
from cefi.privacy.attack_setup import AttackSetup
from cefi.privacy.decoder import train_decoder
from cefi.privacy.extraction import Answered, budgets
from cefi.privacy.reconstruction import Attack, InterceptedQueries, Samples, guessed

JUDGES_ROWS, SHOWN = 6000, 8


def run(task: Task) -> Record:
    goals = Goals(task)
    rows = [{"goal": goal, **row} for goal in task.values["attacks"] for row in goals.score(goal)]
    return {"rows": rows, **goals.pictures}


def decode_views(task: Task) -> Record:
    """Fig. 15: the attacker has been given the victim's own view of each shared sample."""
    rows = task.array("split", "evaluation"), task.array("features", "shared_rows")
    roles = zip(("dataset", "shared_dataset"), rows, strict=True)
    samples = Samples(*(task.tensor(task.array(role, "inputs")[part]) for role, part in roles))
    check_modality(["decoder"], task.record("dataset")["modality"])
    settings, seed = task.settings.attack, derive(task.seed, "attack")
    shown = np.random.default_rng(seed).permutation(len(samples.queries))[:SHOWN]
    guesses, epochs = {"mean_image": samples.mean}, {}
    for name, folder in spaces(task).items():
        known, sent = (read_view(folder, settings.victim, p) for p in ("shared", "evaluation"))
        decode, curve = train_decoder(task.tensor(known), samples.shared, settings, seed)
        guesses[name], epochs[name] = decode(task.tensor(sent)), {"epochs": len(curve)}
    attacks = {
        name: {
            **samples.measured(guess),
            "png": _strip(samples, guess[shown]),
            **epochs.get(name, {}),
        }
        for name, guess in guesses.items()
    }
    return {"originals": _strip(samples, samples.queries[shown]), "attacks": attacks}


def _strip(samples: Samples, images: Tensor) -> str:
    return strip(samples.possible(images).cpu().numpy())


def attacks_for(task: Task, goal: str) -> dict[str, Attack]:
    return {name: resolve(path) for name, path in task.values["attacks"][goal].items()}


def participant(setup: AttackSetup, position: int) -> StoredParticipant:
    me = setup.cluster.nodes[position].me
    assert isinstance(me, StoredParticipant)
    return me


def best_view(setup: AttackSetup) -> StoredParticipant:
    """The party can run the victim's head too, if that is public."""
    victim = participant(setup, setup.victim)
    return victim if victim.has_public_head else participant(setup, setup.party)


class Goals:
    def __init__(self, task: Task) -> None:
        self.task, settings, self.pictures = task, task.settings.attack, Record()
        self.setup = AttackSetup(partial(assembled, task), settings.party, settings.victim)
        self.victim = participant(self.setup, settings.victim)
        self.rng = np.random.default_rng(derive(task.seed, "attack"))
        drawn = self.rng.permutation(self.victim.count(EVALUATION))[: settings.queries]
        self.drawn, self.rows = task.tensor(drawn), self.victim.common.rows[EVALUATION][drawn]
        self.intercepted = InterceptedQueries(self.setup, self.setup.intercept(EVALUATION))

    def score(self, goal: str) -> Iterator[Record]:
        rows: Iterator[Record] = getattr(self, goal)(attacks_for(self.task, goal))
        return ({"samples": len(self.rows), **row} for row in rows)

    def reconstruction(self, attacks: dict[str, Attack]) -> Iterator[Record]:
        task, victim = self.task, self.victim
        check_modality(attacks, victim.modality)
        samples = Samples(victim.packed(EVALUATION)[self.drawn], victim.packed(SHARED))
        private = self.rng.permutation(task.array("split", "private"))[:JUDGES_ROWS]
        labels = task.tensor(task.array("dataset", "labels"))
        known, truth = (
            samples.scaled(task.tensor(victim.device_data.raw[private])),
            labels[self.rows],
        )
        judge = regression.classifier(known.flatten(1), labels[private])
        means = [known[labels[private] == c].nanmean(0) for c in victim.classes]
        by_class = torch.stack(means)[truth]
        guesses = {
            "nothing": samples.mean,
            "class_mean": by_class.where(~by_class.isnan(), samples.mean),
            **self.intercepted.guesses(attacks, samples.shared, self.drawn, samples.mean),
        }

        def classified(guess: Tensor) -> float:
            return (judge(samples.possible(guess).flatten(1)) == truth).float().mean().item()

        found = {
            name: {**samples.measured(guess), "classifier_accuracy": classified(guess)}
            for name, guess in guesses.items()
        }
        found["original"] = {"classifier_accuracy": classified(samples.queries)}
        for name, metrics in found.items():
            for metric, value in metrics.items():
                baseline = found["nothing"][metric]
                yield {"attack": name, "metric": metric, "value": value, "baseline": baseline}
        if samples.are_images and self.intercepted.heard and not task.settings.defence.is_on:
            shown = {"original": samples.queries, **guesses}.items()
            strips = {k: _strip(samples, v[:SHOWN]) for k, v in shown}
            self.pictures["strips"] = strips

    def attribute(self, attacks: dict[str, Attack]) -> Iterator[Record]:
        """The party is granted the groups of the shared samples."""
        task = self.task
        if task.kind.has_foreign_shared_set or not task.record("dataset")["has_groups"]:
            raise CefiError("the attribute attack needs a data set with groups, as its shared set")
        groups = task.tensor(np.unique(task.array("dataset", "groups"), return_inverse=True)[1])
        known, truth = groups[self.victim.common.rows[SHARED]], groups[self.rows]
        if not torch.isin(truth, known).any():
            raise CefiError(
                "no query is of a group in the shared set, so no attack could name it. For "
                "UCI-HAR's subjects, use the data set uci_har_subjects."
            )
        blind = known.mode().values.expand(len(truth))
        baseline = (blind == truth).float().mean().item()
        for name, guess in self.intercepted.guesses(attacks, known, self.drawn, blind).items():
            value = (guess == truth).float().mean().item()
            yield {"attack": name, "metric": "accuracy", "value": value, "baseline": baseline}

    def extraction(self, attacks: dict[str, Attack]) -> Iterator[Record]:
        """Without answers, the party has its own model, or the victim's commonest label."""
        setup, view = self.setup, best_view(self.setup)
        if (answers := setup.shared_answers()) is None:
            return
        truth, own = (
            participant(setup, k).logits(EVALUATION)[self.drawn].argmax(1)
            for k in (setup.victim, setup.party)
        )
        baseline = max((b == truth).float().mean().item() for b in (own, truth.mode().values))
        shared, features = view.features(SHARED), view.features(EVALUATION)[self.drawn]
        for name, attack in attacks.items():
            for count in budgets(len(answers)):
                answered = Answered(answers[:count], shared[:count], features, setup.transcript)
                guess = guessed(attack, name, answered, tuple(truth.shape)).to(truth)
                value = (guess == truth).float().mean().item()
                about = {"attack": name, "metric": "agreement", "answers": count}
                yield {**about, "value": value, "baseline": baseline}
