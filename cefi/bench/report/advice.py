"""Which method did best in each situation. Two methods are compared on the cells that ran both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean

from cefi.bench.report.claims import Key
from cefi.bench.report.results import CELL, Results, groups
from cefi.bench.report.statistics import best_rule, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import all_marks, describe, name
from cefi.methods.catalogue import SPECS, family

# These share inputs or an encoder, or train one model, which a federation here may not.
REFERENCES = family("reference", "federated")
NO_LABELS = "If no device may read its labelled data again"


@dataclass(frozen=True)
class Scored:
    """A cell, with each method's accuracy."""

    situation: str
    marks: str
    accuracy: dict[str, float]


@dataclass(frozen=True)
class Lead:
    """By how much a method is above a rival, in each cell that ran both."""

    rival: str
    gaps: list[float]
    marks: list[str]

    @property
    def mean(self) -> float:
        return fmean(self.gaps)

    @property
    def wins(self) -> int:
        return sum(gap > 0 for gap in self.gaps)


@dataclass(frozen=True)
class Advice:
    situation: str
    method: str
    leads: list[Lead]  # over the nearest rival first


def _situation(key: Key, marks: str, results: Results) -> str:
    if key["partition"] == "natural":
        return "At real sites"
    if key["shared_set"] != key["dataset"] or "split.shared_without" in marks:
        return "With a shared set that is from elsewhere or lacks classes"
    if key["encoders"] in results.frozen:
        return "With frozen encoders"
    return "With models trained from scratch"


def _cells(results: Results) -> list[Scored]:
    metrics, cells = results.metrics, dict[tuple[str, str], Scored]()
    metrics = metrics[(metrics["ablation"] == "") & ~metrics["method"].isin(REFERENCES)]
    for key, rows in groups(metrics, CELL):
        methods = rows["method"].unique()
        found = {m: best_rule(rows) if m == "cefi" else select(rows, m) for m in methods}
        marks = all_marks(rows["marks"])
        fresh = Scored(_situation(key, marks, results), marks, {})
        cell = cells.setdefault((describe(key), marks), fresh)  # experiments may share one
        for method, ours in found.items():
            if len(ours):
                cell.accuracy.setdefault(method, ours["accuracy"].mean())
    return list(cells.values())


def _best(situation: str, cells: list[Scored], allowed: Callable[[str], bool]) -> Iterator[Advice]:
    """The method that none beats, or else that loses least; then the one that met most rivals."""
    methods = list(filter(allowed, dict.fromkeys(m for cell in cells for m in cell.accuracy)))
    candidates = []
    for method in methods:
        leads = []
        for rival in methods:
            both = [cell for cell in cells if {method, rival} <= cell.accuracy.keys()]
            if both and rival != method:
                gaps = [cell.accuracy[method] - cell.accuracy[rival] for cell in both]
                leads.append(Lead(rival, gaps, [cell.marks for cell in both]))
        if leads:
            candidates.append(Advice(situation, method, sorted(leads, key=lambda one: one.mean)))
    if candidates:
        yield max(candidates, key=lambda one: (min(one.leads[0].mean, 0), len(one.leads)))


def advice(results: Results) -> list[Advice]:
    cells, found = _cells(results), list[Advice]()
    for situation in dict.fromkeys(cell.situation for cell in cells):
        found += _best(situation, [c for c in cells if c.situation == situation], lambda _: True)
    forgetful = {method for method, spec in SPECS.items() if spec.reads_labels == "no"}
    if any(one.method not in forgetful for one in found):
        found += _best(NO_LABELS, cells, forgetful.__contains__)
    return found


def table(found: list[Advice]) -> Table:
    listed = Table(
        "advice",
        "The best method in each situation, against each rival",
        "A lead is the mean over the cells that ran both methods, so two rows may rest on "
        "different cells. CE-FI has its best rule, with hindsight. Methods that share inputs or an "
        "encoder, and federated learners, take no part.",
        ["Situation", "Best", "Rival", "Lead", "Cells won", "Cells"],
    )
    for one in found:
        for index, lead in enumerate(one.leads):
            about = ["" if index else one.situation, name(one.method)]
            numbers = [f"{lead.mean:+.3f}", str(lead.wins), str(len(lead.gaps))]
            listed.rows.append([*about, listed.marked(name(lead.rival), lead.marks), *numbers])
    return listed
