"""What a user asks of a report: which methods and cells, by what names, and in what form."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.statistics import LOSSES
from cefi.bench.report.table import Style
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, Results
from cefi.core.errors import CefiError, unknown
from cefi.methods.catalogue import SPECS

PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # TeX's point
NARROWEST, WIDEST = 2.5, 20  # inches
MOST_LISTED = 12
METRICS = {
    "accuracy": "Accuracy",
    "own": "Accuracy at the origin's own site, or on its own mix of classes",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "Area under the ROC curve",
    "macro_f1": "Macro F1",
    "log_loss": "Log loss",
    "own_accuracy": "Accuracy on the origin's own classes",
    "site_accuracy": "Accuracy at the origin's own site",
    "site_auc": "Area under the ROC curve at the origin's own site",
    "site_log_loss": "Log loss at the origin's own site",
}


@dataclass(frozen=True)
class Choices:
    """The options of `cefi report`.

    Attributes:
        methods: those to show, in order, each with its label or "". Empty for all.
        width: of every figure, in inches.
        cells: only those whose descriptions have all the words of one of these.
        cell_names: the user's names for cells, by words that pick each out.
        metric, style: of the tables `headline`, `by-method` and `differences`.
        caption: of the first two of those.
        pairs: the methods that `differences` compares.
        has_paper: whether it compares with the CE-FI paper.
    """

    methods: Mapping[str, str] = field(default_factory=dict)
    width: float | None = None
    cells: Sequence[str] = ()
    cell_names: Mapping[str, str] = field(default_factory=dict)
    metric: str = "accuracy"
    style: Style = field(default_factory=Style)
    caption: str | None = None
    pairs: Sequence[tuple[str, str]] = ()
    has_paper: bool = True

    @classmethod
    def from_flags(cls, flags: Namespace) -> "Choices":
        methods: dict[str, str] = {}
        for word in flags.method:
            method, _, label = (part.strip() for part in word.partition("="))
            if method in methods:
                raise CefiError(f"--method gives {method!r} twice")
            methods[method] = label
        if flags.metric not in METRICS:
            raise CefiError(unknown("metric", flags.metric, METRICS))
        if flags.percent and flags.metric in LOSSES:
            raise CefiError(f"{flags.metric} is no share, so leave out --percent")
        return cls(
            methods=methods,
            width=None if flags.width is None else _inches(flags.width),
            cells=flags.cell,
            cell_names=dict(flags.name_cell),
            metric=flags.metric,
            style=Style(flags.digits, flags.percent, flags.one_note, flags.latex_caption),
            caption=flags.caption,
            pairs=[(first, second) for first, second in flags.pair],
            has_paper=not flags.no_paper,
        )

    def method_names(self, *results: Results) -> MethodNames:
        ran = dict.fromkeys(method for one in results for method in one.metrics["method"].unique())
        specs = {method: spec for one in results for method, spec in one.own_specs.items()}
        return MethodNames(self.methods, [method for method in ran if method not in SPECS], specs)

    def cell_name(self, key: Mapping[str, Any]) -> str:
        given = [label for words, label in self.cell_names.items() if _has_words(key, words)]
        return given[0] if given else describe(key)

    def of_cells(self, results: Results) -> Results:
        """Keeps the chosen cells, and checks that each of the user's names is of one of them."""
        kept = results
        if self.cells:
            kept = results.within(lambda key: any(_has_words(key, words) for words in self.cells))
            if kept.metrics.empty:
                raise CefiError(f"no cell has the words of --cell. {_some_of(results.cells())}")
        for words in self.cell_names:
            named = [key for key in kept.cells() if _has_words(key, words)]
            count = len(set(map(describe, named)))
            if count != 1:
                raise CefiError(
                    f"--name-cell {words!r} must pick out one cell, and fits {count}. "
                    "A word that starts with - leaves cells out. " + _some_of(named or kept.cells())
                )
        return kept

    def of_methods(self, results: Results) -> Results:
        """Keeps the chosen methods, and checks that all that are asked for have run."""
        methods, ran = list(self.methods), list(results.metrics["method"].unique())
        paired = [method for pair in self.pairs for method in pair]
        for asked, there in ((methods, ran), (paired, methods or ran)):
            if absent := [method for method in asked if method not in there]:
                only = ", ".join(there)
                raise CefiError(f"these results have no method {absent[0]!r}, only {only}")
        labels = list(map(self.method_names(results).label, methods))
        if len(set(labels)) < len(labels):
            raise CefiError(f"two methods would have one name: {', '.join(labels)}")
        kept = results.only(methods) if methods else results
        if self.metric != "accuracy" and kept.metrics[self.metric].isna().all():
            raise CefiError(f"these results have no {self.metric}")
        return kept


def _has_words(key: Mapping[str, Any], asked: str) -> bool:
    """Says whether a cell has each of the words, and none of those that start with a minus."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[\w.-]+", text.casefold()))

    # A cell of real sites is described by their kind, but they are its devices too.
    devices = "devices" if key["partition"] == "natural" else ""
    own = [describe(key), devices, *(str(key[column]) for column in CELL)]
    has = words(" ".join(own))
    return all(word[1:] not in has if word[0] == "-" else word in has for word in words(asked))


def _some_of(cells: Sequence[Mapping[str, Any]]) -> str:
    names = list(dict.fromkeys(map(describe, cells)))
    return f"Some that there are: {'; '.join(names[:MOST_LISTED])}"


def _inches(width: str) -> float:
    found = re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(PER_INCH)})", width.strip())
    if not found:
        raise CefiError(f"--width {width!r} must be a number and a unit: 8.5cm, 3.5in or 252pt")
    inches = float(found[1]) / PER_INCH[found[2]]
    if not NARROWEST <= inches <= WIDEST:
        raise CefiError(f"--width {width} must be from {NARROWEST}in to {WIDEST}in")
    return inches
