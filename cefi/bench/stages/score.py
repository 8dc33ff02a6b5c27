"""Scores every method of a cell, for every origin device, from the cached answers."""

from pathlib import Path

import numpy as np

from cefi.bench.analysis import accuracy as measures
from cefi.bench.stages.rulings import Answered, Rulings
from cefi.bench.stages.task import Record, Task, read_record
from cefi.core.storage import Array, read_array, read_arrays, write_arrays
from cefi.methods.rules import needs_of
from cefi.scoring.measures import losses, measured

NO_RULE = "none"


class Scorer:
    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, task.array("split", "evaluation")
        self.labels = task.array("dataset", "labels")[self.rows]
        self.counts = np.array(task.record("partition")["class_counts"])
        has_sites = task.record("partition").get("has_sites")
        self.at_site = task.array("partition", "at_site") if has_sites else None
        faults = task.record("partition").get("faults") or [None] * len(self.counts)
        newcomer = task.record("split").get("newcomer")
        honest = [device for device, fault in enumerate(faults) if not fault]
        self.origins = honest if newcomer is None else [newcomer]
        sites = self.labels * 0 if self.at_site is None else self.at_site.argmax(axis=0)
        has_persons = task.record("dataset").get("has_persons")
        persons = task.array("dataset", "persons")[self.rows] if has_persons else None
        self.folds = measures.folds_of(self.labels, sites, persons)
        self.predictions = {"rows": self.rows, "labels": self.labels.astype(np.int16)}

    def entry(self, index: int) -> Record:
        """One method's scores and costs. Its predicted labels are added to `predictions`."""
        folders = self.task.all(f"answers_{index}")
        record = read_record(folders[0])
        if "logit_files" in record:
            answers = Rulings(self.task, folders[0]).read(record)
        else:
            answers = {record.get("rule") or NO_RULE: self._own(folders)}
        ledger = record["ledger"] if "ledger" in record else self._pooling()

        rows = []
        for rule, by_origin in answers.items():
            labels = np.stack([predicted for predicted, _ in by_origin])
            self.predictions[f"{index}/{rule}"] = labels.astype(np.int16)
            told = record.get("fact_bytes", {})
            sent = sum(ledger.values()) + sum(told[kind] for kind in told if kind in needs_of(rule))
            rows += [
                {"rule": rule, "origin": origin, "training_bytes": sent}
                | self._measured(origin, *answered)
                | self._at_own_site(origin, *answered, folders[0])
                for origin, answered in enumerate(by_origin)
                if origin in self.origins
            ]
        found = {"rows": rows, "ledger": ledger, "query_bytes": record.get("query_bytes", 0)}
        if "rounds" in record:
            right = read_array(folders[0] / "rounds.npz", "labels") == self.labels
            rounds = zip(record["rounds"], right.mean(axis=1).tolist(), strict=True)
            found["rounds"] = [{**row, "accuracy": accuracy} for row, accuracy in rounds]
        return found | {name: record[name] for name in ("excluded", "shared") if name in record}

    def _measured(self, origin: int, predicted: Array, scores: Array) -> Record:
        labels, counts = self.labels, self.counts[origin]
        is_right, mix = predicted == labels, measures.mix_weights(labels, counts)
        return {
            **_scored(labels, predicted, scores),
            "calibration_error": measures.calibration_error(np.exp(scores.max(axis=1)), is_right),
            "own_accuracy": measures.own_accuracy(labels, predicted, counts),
            "mix_accuracy": float(mix @ is_right) if mix.any() else None,
            "folds": measures.by_fold(is_right, np.ones(len(labels)), self.folds),
            "own_folds": measures.by_fold(is_right, mix, self.folds),
            "classes": measures.class_accuracy(labels, predicted, len(counts)),
        }

    def _at_own_site(self, origin: int, predicted: Array, scores: Array, folder: Path) -> Record:
        if self.at_site is None or not (is_own := self.at_site[origin]).any():
            return {}
        answers = {"site_accuracy": predicted}
        file = folder / "answers.npz"
        if file.exists() and "own_mix" in (arrays := read_arrays(file)):
            answers["site_accuracy_own_mix"] = arrays["own_mix"][origin]
        at_site = _scored(self.labels[is_own], predicted[is_own], scores[is_own])
        loss = losses(self.labels, np.exp(scores.astype(float)))
        return {
            **self._of_guessing(origin, is_own),
            "loss_folds": measures.by_fold(loss, np.ones(len(loss)), self.folds),
            "site_loss_folds": measures.by_fold(loss, is_own, self.folds),
            "site_auc": at_site["auc"],
            "site_log_loss": at_site["log_loss"],
            **{name: (found == self.labels)[is_own].mean() for name, found in answers.items()},
            "own_folds": measures.by_fold(predicted == self.labels, is_own, self.folds),
            "site": self.task.record("partition")["sites"][origin],
        }

    def _of_guessing(self, origin: int, is_own: Array) -> Record:
        """What the classes' counts alone would score, on all the rows and at the origin's site."""
        counts = self.counts[origin]
        accuracy, loss = measures.guessing(self.labels, self.counts.sum(axis=0))
        site_accuracy, site_loss = measures.guessing(self.labels[is_own], counts)
        return {
            "guess_accuracy": accuracy,
            "guess_log_loss": loss,
            "site_guess_accuracy": site_accuracy,
            "site_guess_log_loss": site_loss,
            "site_evenness": float(counts.min() / counts.mean()) if counts.any() else None,
        }

    def _pooling(self) -> dict[str, int]:
        """Charges `centralised`, which is no federation, the size of the others' samples."""
        return {"input": int(self.counts[1:].sum()) * self.task.record("dataset")["sample_bytes"]}

    def _own(self, folders: list[Path]) -> list[Answered]:
        found: list[Answered] = []
        for arrays in (read_arrays(folder / "answers.npz") for folder in folders):
            found += zip(arrays["labels"], arrays["scores"], strict=True)
        return found


def _scored(labels: Array, predicted: Array, scores: Array) -> Record:
    """Scores log-probabilities. The AUC of a single class is None."""
    found = measured(labels, predicted, np.exp(scores.astype(float)))
    return {name: None if np.isnan(value) else value for name, value in found.items()}


def run(task: Task) -> Record:
    scorer = Scorer(task)
    entries = [scorer.entry(index) for index in range(task.values["entries"])]
    write_arrays(task.folder / "predictions.npz", scorer.predictions, compress=True)
    return {"entries": entries}
