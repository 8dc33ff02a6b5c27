"""Scores every method of a cell, for every origin device, from the cached answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cefi.bench.analysis.accuracy import class_accuracy, scores
from cefi.bench.stages.task import Record, Task, read_record
from cefi.core.seeds import derive
from cefi.core.storage import Array, read_array, write_arrays
from cefi.methods.rules import RuleContext, combine

NO_RULE = "none"


@dataclass
class Answers:
    """Predicted labels `[K, N]` under each rule, and what they cost in bytes."""

    labels: dict[str, Array]
    ledger: dict[str, int] = field(default_factory=dict)
    query_bytes: int = 0
    more: Record = field(default_factory=dict)


class Scorer:
    """One method for each kind of entry that the plan names."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.rows = task.array("split", "evaluation")
        self.labels = task.array("dataset", "labels")[self.rows]
        self.counts = np.array(task.record("partition")["class_counts"])
        self.origins = range(len(self.counts))

    def _combined(
        self, logits: Iterator[Array], shared: Array, rules: list[str]
    ) -> dict[str, Array]:
        found: dict[str, list[Array]] = {rule: [] for rule in rules}
        for origin, answers in enumerate(logits):
            for rule in rules:
                rng = np.random.default_rng(derive(self.task.seed, "rule", origin))
                truth = self.labels if rule == "oracle" else None
                context = RuleContext(self.counts, shared, rng, truth)
                found[rule].append(combine(answers, rule, context))
        return {rule: np.stack(labels) for rule, labels in found.items()}

    def solo(self, folders: list[Path], rules: list[str]) -> Answers:
        return Answers({NO_RULE: _array(folders[0], "evaluation").argmax(axis=2)})

    def centralised(self, folders: list[Path], rules: list[str]) -> Answers:
        labels = np.stack([_array(folder, "evaluation")[0].argmax(axis=1) for folder in folders])
        pooled = int(self.counts[1:].sum()) * self.task.record("dataset")["sample_bytes"]
        return Answers({NO_RULE: labels}, {"input": pooled})

    def input_sharing(self, folders: list[Path], rules: list[str], sent: str = "input") -> Answers:
        logits, shared = _array(folders[0], "evaluation"), _array(folders[0], "shared")
        labels = self._combined((logits for _ in self.origins), shared, rules)
        return Answers(labels, {}, read_record(folders[0])["query_bytes"][sent])

    def edge_ensemble(self, folders: list[Path], rules: list[str]) -> Answers:
        return self.input_sharing(folders, ["soft_vote"], sent="features")

    def cooperative(self, folders: list[Path], rules: list[str]) -> Answers:
        folder, record = folders[0], read_record(folders[0])
        logits = (read_array(folder / f"origin_{origin}.npz", "logits") for origin in self.origins)
        if record["query_bytes"]:
            labels = self._combined(logits, _array(folder, "shared"), rules)
        else:
            labels = {rules[0]: np.stack([own[0].argmax(axis=1) for own in logits])}
        more = {name: record[name] for name in ("excluded", "shared")}
        return Answers(labels, record["ledger"], record["query_bytes"], more)

    def server(self, folders: list[Path], rules: list[str]) -> Answers:
        """The last round's model, not the best one's, serves every origin."""
        by_round, record = _array(folders[0], "answers"), read_record(folders[0])
        accuracies = (by_round == self.labels).mean(axis=1).tolist()
        rounds = list(zip(accuracies, record["bytes_by_round"], strict=True))
        labels = np.stack([by_round[-1] for _ in self.origins])
        return Answers({NO_RULE: labels}, record["ledger"], 0, {"rounds": rounds})


def _array(folder: Path, name: str) -> Array:
    return read_array(folder / "arrays.npz", name)


def run(task: Task) -> Record:
    scorer = Scorer(task)
    classes = scorer.counts.shape[1]
    entries, predictions = [], {"rows": scorer.rows, "labels": scorer.labels.astype(np.int16)}
    for index, entry in enumerate(task.values["entries"]):
        answers = getattr(scorer, entry["kind"])(task.all(f"answers_{index}"), entry["rules"])
        rows = []
        for rule, by_origin in answers.labels.items():
            predictions[f"{index}/{rule}"] = by_origin.astype(np.int16)
            for origin, predicted in enumerate(by_origin):
                row = {"rule": rule, "origin": origin, **scores(scorer.labels, predicted, classes)}
                rows.append({**row, "classes": class_accuracy(scorer.labels, predicted, classes)})
        costs = {"ledger": answers.ledger, "query_bytes": answers.query_bytes}
        entries.append({"rows": rows, **costs, **answers.more})
    write_arrays(task.folder / "predictions.npz", predictions, compress=True)
    return {"entries": entries}
