"""The format of a suite's results folder: tidy CSV tables, and JSON beside them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cefi.core.storage import write_text

FORMAT = 1

CELL = ["experiment", "dataset", "shared_set", "encoders", "partition", "devices", "seed"]
KEY = [*CELL, "method", "variant", "rule", "origin"]
_LATER_METRICS = (
    *("own_accuracy", "calibration_error", "site_accuracy", "site_accuracy_own_mix"),
    *("mix_accuracy", "balanced_accuracy", "auc", "site", "folds", "own_folds"),
    *("log_loss", "site_auc", "site_log_loss", "commit", "loss_folds", "site_loss_folds"),
    *("guess_accuracy", "guess_log_loss", "site_guess_accuracy", "site_guess_log_loss"),
    "site_evenness",
)
TEACHING = ("consensus_accuracy", "small_accuracy")
LATER_COLUMNS = (*_LATER_METRICS, *TEACHING)  # which earlier results folders lack
TABLES = {
    "metrics": [
        *KEY,
        *("accuracy", "macro_f1", "n_evaluation", "n_private", "n_shared", "training_bytes"),
        *("query_bytes", "excluded_share", "ablation", "sweep", "evaluate_on", "marks"),
        *_LATER_METRICS,
    ],
    "per_class": [*KEY, "class", "accuracy"],
    "label_counts": [*CELL, "sweep", "device", "class", "samples"],
    "traffic": [*CELL, "method", "variant", "kind", "bytes"],
    "rounds": [*CELL, "method", "variant", "round", "accuracy", "bytes", *TEACHING],
    "privacy": [
        *(*CELL, "method", "variant", "defence", "goal", "attack", "metric", "answers", "value"),
        *("low", "high", "baseline", "samples", "ablation", "sweep", "marks", "commit"),
    ],
    "curves": ["stage", "job", "model", "epoch", "loss", "validation_loss"],
    "timings": ["stage", "job", "seconds", "commit"],
}
TEXT_COLUMNS = {
    *("experiment", "dataset", "shared_set", "encoders", "partition", "method", "variant", "rule"),
    *("ablation", "sweep", "evaluate_on", "marks", "class", "kind", "stage", "job", "model"),
    *("commit", "defence", "goal", "attack", "metric", "site", "folds", "own_folds"),
    *("loss_folds", "site_loss_folds"),
}

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def method_name(method: str, ablation: str) -> str:
    """How a gap in `provenance.json` names the one entry of a cell that it stands for."""
    return f"{method}/{ablation}" if ablation else method


def guarded(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a user's name as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(round(v, 6) if isinstance(v, float) else guarded(v) for v in row)
    write_text(path, text.getvalue())


def write_table(folder: Path, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
    columns = TABLES[name]
    write_csv(folder / f"{name}.csv", columns, ([row.get(c) for c in columns] for row in rows))
