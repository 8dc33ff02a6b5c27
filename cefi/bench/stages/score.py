"""Scores every method of a cell, for every origin device, from the cached answers."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cefi.bench.analysis.accuracy import class_accuracy, scores
from cefi.bench.stages.task import Record, Task, read_record
from cefi.core.seeds import derive
from cefi.core.storage import Array, read_array, read_arrays, write_arrays
from cefi.methods.rules import RuleContext, combine, function_of, needs_of, oracle

NO_RULE = "none"


class Scorer:
    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, task.array("split", "evaluation")
        self.labels = task.array("dataset", "labels")[self.rows]
        self.counts = np.array(task.record("partition")["class_counts"])
        self.predictions = {"rows": self.rows, "labels": self.labels.astype(np.int16)}

    def entry(self, index: int) -> Record:
        """One method's scores and costs. Its predicted labels are added to `predictions`."""
        folders = self.task.all(f"answers_{index}")
        record, classes = read_record(folders[0]), self.counts.shape[1]
        if "logit_files" in record:
            labels = self._combined(folders[0], record["logit_files"])
        else:
            own = [read_array(folder / "answers.npz", "labels") for folder in folders]
            labels = {record.get("rule") or NO_RULE: np.concatenate(own)}
        ledger = record["ledger"] if "ledger" in record else self._pooling()

        rows = []
        for rule, by_origin in labels.items():
            self.predictions[f"{index}/{rule}"] = by_origin.astype(np.int16)
            told = record.get("fact_bytes", {})
            sent = sum(ledger.values()) + sum(told[kind] for kind in told if kind in needs_of(rule))
            for origin, predicted in enumerate(by_origin):
                row = {"rule": rule, "origin": origin, "training_bytes": sent}
                row |= scores(self.labels, predicted, classes)
                rows.append({**row, "classes": class_accuracy(self.labels, predicted, classes)})
        found = {"rows": rows, "ledger": ledger, "query_bytes": record.get("query_bytes", 0)}
        if "bytes_by_round" in record:
            right = read_array(folders[0] / "rounds.npz", "labels") == self.labels
            sent_by_round = record["bytes_by_round"]
            found["rounds"] = list(zip(right.mean(axis=1).tolist(), sent_by_round, strict=True))
        return found | {name: record[name] for name in ("excluded", "shared") if name in record}

    def _pooling(self) -> dict[str, int]:
        """`centralised` is no federation. It is charged the size of the others' samples."""
        return {"input": int(self.counts[1:].sum()) * self.task.record("dataset")["sample_bytes"]}

    def _combined(self, folder: Path, files: list[str]) -> dict[str, Array]:
        facts, found = read_arrays(folder / "facts.npz"), defaultdict(list)
        memos: dict[str, Record] = defaultdict(dict)
        for origin, file in enumerate(files):
            logits = read_array(folder / file, "logits")
            for rule in self.task.values["rules"]:
                told = needs_of(rule)
                context = RuleContext(
                    facts.get("class_counts") if "class_counts" in told else None,
                    facts.get("shared_logits") if "scores" in told else None,
                    np.random.default_rng(derive(self.task.seed, "rule", origin)),
                    self.labels if function_of(rule) is oracle else None,
                    memos[rule],
                )
                found[rule].append(combine(logits, rule, context))
        return {rule: np.stack(labels) for rule, labels in found.items()}


def run(task: Task) -> Record:
    scorer = Scorer(task)
    entries = [scorer.entry(index) for index in range(task.values["entries"])]
    write_arrays(task.folder / "predictions.npz", scorer.predictions, compress=True)
    return {"entries": entries}
