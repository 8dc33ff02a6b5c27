"""Marks say how a result departs from the paper's set-up, and which code made it.

A results folder has them as settings, such as `local.refit=True`. A reader gets them in words.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from cefi.bench.plan import rehearsal
from cefi.bench.report.wording import listed, name

SUBSET = re.compile(r"(.+) subset of (\d+) \+ (\d+)")
SETTING = re.compile(r"(\w+)\.(\w+)=(.*)")
# By a whole setting, or else by its key, with a place for its value.
PHRASES = {
    "local.refit=True": "local models train on all their rows",
    "local.precision=bf16": "local models train in 16-bit floats (bf16)",
    "auto.adapt=True": "the origin adapts to the queries, without their labels",
    "auto.noise=0.0": "the default's noise is turned off",
    "split.shared_fraction": "the shared set is {} of the training samples",
    "auto.alone=True": "the origin uses nothing that its peers send",
    "attack.known_queries=True": "the attacker knows some queries and their messages",
    "augment.flip=True": "training images are flipped at random",
    "model.tail_classes=own": "a tail scores only its device's classes",
    "model.unit_features=True": "features are scaled to unit length",
    "partition.in_turn=True": "the classes are dealt in turn",
    "partition.permute_classes=True": "the classes are dealt to other devices",
    "fed_et.balanced_clients=True": "clients balance their classes",
    "fed_et.weigh_by_size=True": "clients are weighed by their size",
    "augment.shift": "training images are shifted by up to {} pixels",
    "attack.shadows": "the attacker fits {} shadow federations",
    "attack.planted": "{} records are planted for the attack",
    "fed_et.rounds": "{} rounds of federated learning",
    "fed_et.server": "{} as the server's model",
    "fed_et.server_steps": "{} server steps a round",
    "fed_et.client_steps": "{} client steps a round",
    "fed_et.optimiser": "{} as the optimiser",
    "fed_et.lr": "a learning rate of {}",
    "fed_et.server_lr": "the server's learning rate is {}",
    "fed_et.score_every": "scored every {} rounds",
    "partition.bad_peers": "faulty peers: {}",
    "partition.fault": "a faulty peer has {}",
    "privacy.epsilon": "a privacy budget of ε = {}",
    "split.held_out_site": "site {} is held out, and joins without a model",
    "split.newcomer_rows": "the held-out site has at most {} labelled rows",
    "split.shared_limit": "the shared set has at most {} samples",
    "split.shared_without": "the shared set lacks the classes {}",
}
OWNERS = {
    "local": "the local models'",
    "model": "the models'",
    "attack": "the attack's",
    "auto": "the default's",
    "defence": "the defence's",
    "gcca": "the closed-form embedding's",
    "ce": "the CE layer's",
    "co": "the CO layer's",
    "fed_et": "federated learning's",
    "pooled": "the pooled student's",
}
VALUES = {"True": "on", "False": "off", "None": "unset"}


@dataclass(frozen=True)
class Marks:
    """The marks of some results.

    Attributes:
        departures: each as the results folder has it.
        commits: those that made the results. An empty name is of code that has none.
    """

    departures: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()

    @classmethod
    def parse(cls, texts: Iterable[str]) -> "Marks":
        """Reads marks as a results folder has them, where one text joins several."""
        single = (mark for text in texts for mark in text.split("; ") if mark)
        return cls(tuple(dict.fromkeys(single)))

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Marks":
        """Gathers the marks of rows of metrics or of attacks."""
        departures = cls.parse(rows["marks"].unique()).departures
        return cls(departures, tuple(sorted(rows["commit"].unique())))

    @classmethod
    def of_cell(cls, rows: pd.DataFrame) -> "Marks":
        """Finds the departures that most of a cell's methods have, which are the cell's own."""
        by_method = [cls.of(part).departures for _, part in rows.groupby("method", sort=False)]
        counts = Counter(mark for marks in by_method for mark in marks)
        return cls(tuple(mark for mark, count in counts.items() if 2 * count > len(by_method)))

    @classmethod
    def joined(cls, parts: Iterable["Marks"]) -> "Marks":
        parts = list(parts)
        departures = dict.fromkeys(mark for part in parts for mark in part.departures)
        commits = {commit for part in parts for commit in part.commits}
        return cls(tuple(departures), tuple(sorted(commits)))

    @classmethod
    def shared(cls, parts: Iterable["Marks"]) -> "Marks":
        """Finds the departures that all of them have."""
        first, *rest = [part.departures for part in parts] or [()]
        return cls(tuple(mark for mark in first if all(mark in other for other in rest)))

    def beyond(self, other: "Marks") -> "Marks":
        """Leaves out the departures that `other` has."""
        return Marks(tuple(m for m in self.departures if m not in other.departures), self.commits)

    def beside_defence(self) -> "Marks":
        """Leaves out the settings of a defence, for where that is named anyway."""
        kept = tuple(mark for mark in self.departures if not mark.startswith("defence."))
        return Marks(kept, self.commits)

    @property
    def defence(self) -> dict[str, str]:
        """The settings of the defence that they name."""
        settings = filter(None, map(SETTING.fullmatch, self.departures))
        return {s[2]: s[3].lower().removesuffix(".0") for s in settings if s[1] == "defence"}

    @property
    def is_toy(self) -> bool:
        """Whether the results are of a subset or a rehearsal, which says nothing of the paper."""
        return any(SUBSET.fullmatch(mark) or mark == rehearsal.MARK for mark in self.departures)

    def words(self) -> list[str]:
        return [in_words(mark) for mark in self.departures]

    def code(self) -> str:
        """Names the code that made the results, such as "commit a9fde58"."""
        names = [f"commit {commit}" if commit else "code of no commit" for commit in self.commits]
        return listed(names)


def in_words(mark: str) -> str:
    """Writes one departure as a phrase. A mark that is no setting is a phrase already."""
    if subset := SUBSET.fullmatch(mark):
        sizes = f"{int(subset[2]):,} training and {int(subset[3]):,} test samples"
        return f"a subset of {name(subset[1])}, with {sizes}"
    setting = SETTING.fullmatch(mark)
    if not setting:
        return mark
    group, key, value = setting.groups()
    value = VALUES.get(value, value.removesuffix(".0").replace("_", " "))
    if phrase := PHRASES.get(mark) or PHRASES.get(f"{group}.{key}"):
        return phrase.format(value)
    what = " ".join("learning rate" if word == "lr" else word for word in key.split("_"))
    owner = OWNERS.get(group, f"{group}'s")
    return f"{owner} {what} set to {value}"
