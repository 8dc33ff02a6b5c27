"""What a user asks of a report: which methods, in what order, by what names, and how wide."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from cefi.core.errors import CefiError, unknown
from cefi.core.method_spec import Spec
from cefi.methods.catalogue import SPECS

PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # TeX's point
NARROWEST, WIDEST = 2.5, 20  # inches
METRICS = {
    "accuracy": "Accuracy",
    "own": "Accuracy at the origin's own site, or on its own mix of classes",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "Area under the ROC curve",
    "macro_f1": "Macro F1",
    "own_accuracy": "Accuracy on the origin's own classes",
    "site_accuracy": "Accuracy at the origin's own site",
}


@dataclass(frozen=True)
class Choices:
    """Attributes:
    methods: those to show, in order, each with its name or "" for its usual one. Empty for all.
    width: of every figure, in inches.
    cells: only those whose descriptions have all the words of one of these.
    metric, digits, caption: of the table `headline`. The first two are those of `differences` too.
    pairs: the methods that `differences` compares.
    has_paper: whether it compares with the CE-FI paper.
    own_specs: those of the users' methods in the results.
    """

    methods: Mapping[str, str] = field(default_factory=dict)
    width: float | None = None
    cells: Sequence[str] = ()
    metric: str = "accuracy"
    digits: int = 3
    caption: str | None = None
    pairs: Sequence[tuple[str, str]] = ()
    has_paper: bool = True
    own_specs: Mapping[str, Spec] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, flags: Namespace) -> "Choices":
        names: dict[str, str] = {}
        for word in flags.method:
            method, _, label = (part.strip() for part in word.partition("="))
            if method in names:
                raise CefiError(f"--method gives {method!r} twice")
            names[method] = label
        if flags.metric not in METRICS:
            raise CefiError(unknown("metric", flags.metric, METRICS))
        pairs = [(first, second) for first, second in flags.pair]
        width = None if flags.width is None else _inches(flags.width)
        shown = flags.cell, flags.metric, flags.digits, flags.caption, pairs
        return cls(names, width, *shown, has_paper=not flags.no_paper)


def _inches(width: str) -> float:
    if not (found := re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(PER_INCH)})", width.strip())):
        raise CefiError(f"--width {width!r} must be a number and a unit: 8.5cm, 3.5in or 252pt")
    inches = float(found[1]) / PER_INCH[found[2]]
    if not NARROWEST <= inches <= WIDEST:
        raise CefiError(f"--width {width} must be from {NARROWEST}in to {WIDEST}in")
    return inches


_chosen: ContextVar[Choices | None] = ContextVar("chosen", default=None)


def chosen() -> Choices:
    return _chosen.get() or Choices()


def spec_of(method: str) -> Spec:
    return SPECS.get(method) or chosen().own_specs.get(method) or Spec()


@contextmanager
def choosing(choices: Choices) -> Iterator[None]:
    token = _chosen.set(choices)
    try:
        yield
    finally:
        _chosen.reset(token)
