"""Applying each of an experiment's rules to the logits that an origin was told."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from cefi.bench.stages.task import Record, Task
from cefi.core.seeds import derive
from cefi.core.storage import Array, read_array, read_arrays, write_arrays
from cefi.methods.common.confidence import temperature_of_rule
from cefi.methods.rules import RuleContext, apply_rule, function_of, needs_of, oracle

Answered = tuple[Array, Array]  # one origin's labels, and its log-probabilities `[N, C]`


class Rulings:
    """The answers under the job's `rules`, for the method whose job wrote `folder`."""

    def __init__(self, task: Task, folder: Path) -> None:
        self.task, self.folder, self.rules = task, folder, task.values["rules"]
        self.facts = read_arrays(folder / "facts.npz")
        self._memos: dict[str, Record] = defaultdict(dict)

    def save(self, origin: int, logits: Array) -> str:
        """Saves one origin's answers in place of its logits, and gives the file's name."""
        labels, scores = zip(*self._applied(origin, logits).values(), strict=True)
        arrays = {"labels": np.stack(labels), "scores": np.stack(scores, dtype=np.float32)}
        write_arrays(self.folder / f"answers_{origin}.npz", arrays)
        return f"answers_{origin}.npz"

    def read(self, record: Mapping[str, list[str]]) -> dict[str, list[Answered]]:
        """Each rule's answers at every origin, from the files that the method's record lists."""
        by_origin = [self._saved(file) for file in record["answer_files"]]
        for origin, file in enumerate(record["logit_files"]):
            by_origin.append(self._applied(origin, read_array(self.folder / file, "logits")))
        return {rule: [answers[rule] for answers in by_origin] for rule in self.rules}

    def _saved(self, file: str) -> dict[str, Answered]:
        arrays = read_arrays(self.folder / file)
        answers = zip(arrays["labels"], arrays["scores"], strict=True)
        return dict(zip(self.rules, answers, strict=True))

    def _applied(self, origin: int, logits: Array) -> dict[str, Answered]:
        answers = {}
        for rule in self.rules:
            told = needs_of(rule)
            context = RuleContext(
                self.facts.get("class_counts") if "class_counts" in told else None,
                self.facts.get("shared_logits") if "scores" in told else None,
                np.random.default_rng(derive(self.task.seed, "rule", origin)),
                self._true_labels() if function_of(rule) is oracle else None,
                self._memos[rule],
            )
            ruled = apply_rule(logits, rule, context)
            scores = log_softmax(ruled / temperature_of_rule(rule, context), axis=1)
            answers[rule] = ruled.argmax(axis=1), scores
        return answers

    def _true_labels(self) -> Array:
        labels: Array = self.task.array("dataset", "labels")[self.task.array("split", "evaluation")]
        return labels
