"""Scores every method of a cell, for every origin device, from the cached answers."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cefi.bench.analysis.accuracy import calibration_error, class_accuracy, own_accuracy, scores
from cefi.bench.stages.task import Record, Task, read_record
from cefi.core.seeds import derive
from cefi.core.storage import Array, read_array, read_arrays, write_arrays
from cefi.methods.common.confidence import temperature_of_rule
from cefi.methods.rules import RuleContext, apply_rule, function_of, needs_of, oracle, softmax

NO_RULE = "none"
Answered = tuple[Array, Array | None]  # one origin's labels, and its confidence if that was kept


class Scorer:
    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, task.array("split", "evaluation")
        self.labels = task.array("dataset", "labels")[self.rows]
        self.counts = np.array(task.record("partition")["class_counts"])
        has_sites = task.record("partition").get("has_sites")
        self.at_site = task.array("partition", "at_site") if has_sites else None
        self.predictions = {"rows": self.rows, "labels": self.labels.astype(np.int16)}

    def entry(self, index: int) -> Record:
        """One method's scores and costs. Its predicted labels are added to `predictions`."""
        folders = self.task.all(f"answers_{index}")
        record, classes = read_record(folders[0]), self.counts.shape[1]
        if "logit_files" in record:
            answers = self._combined(folders[0], record["logit_files"])
        else:
            answers = {record.get("rule") or NO_RULE: self._own(folders)}
        ledger = record["ledger"] if "ledger" in record else self._pooling()

        rows = []
        for rule, by_origin in answers.items():
            labels = np.stack([predicted for predicted, _ in by_origin])
            self.predictions[f"{index}/{rule}"] = labels.astype(np.int16)
            told = record.get("fact_bytes", {})
            sent = sum(ledger.values()) + sum(told[kind] for kind in told if kind in needs_of(rule))
            for origin, (predicted, confidence) in enumerate(by_origin):
                row = {"rule": rule, "origin": origin, "training_bytes": sent}
                row |= scores(self.labels, predicted, classes)
                if confidence is not None:
                    row["calibration_error"] = calibration_error(
                        confidence, predicted == self.labels
                    )
                if "ledger" in record:  # `centralised` has no origin
                    row["own_accuracy"] = own_accuracy(self.labels, predicted, self.counts[origin])
                row |= self._at_own_site(origin, predicted, folders[0])
                rows.append({**row, "classes": class_accuracy(self.labels, predicted, classes)})
        found = {"rows": rows, "ledger": ledger, "query_bytes": record.get("query_bytes", 0)}
        if "rounds" in record:
            right = read_array(folders[0] / "rounds.npz", "labels") == self.labels
            rounds = zip(record["rounds"], right.mean(axis=1).tolist(), strict=True)
            found["rounds"] = [{**row, "accuracy": accuracy} for row, accuracy in rounds]
        return found | {name: record[name] for name in ("excluded", "shared") if name in record}

    def _at_own_site(self, origin: int, predicted: Array, folder: Path) -> Record:
        if self.at_site is None or not (is_own := self.at_site[origin]).any():
            return {}
        answers = {"site_accuracy": predicted}
        file = folder / "answers.npz"
        if file.exists() and "own_mix" in (arrays := read_arrays(file)):
            answers["site_accuracy_own_mix"] = arrays["own_mix"][origin]
        return {name: (found == self.labels)[is_own].mean() for name, found in answers.items()}

    def _pooling(self) -> dict[str, int]:
        """`centralised` is no federation. It is charged the size of the others' samples."""
        return {"input": int(self.counts[1:].sum()) * self.task.record("dataset")["sample_bytes"]}

    def _own(self, folders: list[Path]) -> list[Answered]:
        found: list[Answered] = []
        for arrays in (read_arrays(folder / "answers.npz") for folder in folders):
            confidences = arrays.get("confidence", [None] * len(arrays["labels"]))
            found += zip(arrays["labels"], confidences, strict=True)
        return found

    def _combined(self, folder: Path, files: list[str]) -> dict[str, list[Answered]]:
        facts = read_arrays(folder / "facts.npz")
        found: dict[str, list[Answered]] = defaultdict(list)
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
                ruled = apply_rule(logits, rule, context)
                probabilities = softmax(ruled / temperature_of_rule(rule, context))
                found[rule].append((ruled.argmax(axis=1), probabilities.max(axis=1)))
        return dict(found)


def run(task: Task) -> Record:
    scorer = Scorer(task)
    entries = [scorer.entry(index) for index in range(task.values["entries"])]
    write_arrays(task.folder / "predictions.npz", scorer.predictions, compress=True)
    return {"entries": entries}
