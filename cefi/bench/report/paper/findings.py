"""Judges each of the paper's statements. Only an interval decides; a mean leaves it undecided."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cefi.bench.plan import rehearsal
from cefi.bench.report.entries import count
from cefi.bench.report.marks import SUBSET, Marks
from cefi.bench.report.paper.comparison import HARMLESS_MARKS
from cefi.bench.report.paper.costs import analyses_of_cefi
from cefi.bench.report.paper.statements import ON_ANALYSES, ON_METRICS, Evidence, Key
from cefi.bench.report.statistics import Estimate, commonest_shares, select
from cefi.bench.report.table import Entry, Number, Table, Text, Unit
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, Results, groups

HELD, NOT_HELD, UNDECIDED = "held", "not held", "undecided"
NO_TEST, NOT_RUN = "no test", "not run"
COUNTED = (HELD, NOT_HELD, UNDECIDED, NO_TEST)
MOST_NAMED = 3

PAPER_DATASETS = {"mnist", "fashion_mnist", "cifar10", "cifar100", "imdb", "uci_har"}
PAPER_SETUPS = ("scratch", "unified", "heterogeneous")
PAPER_PARTITIONS = re.compile(
    r"mild|moderate|skewed|disjoint|balanced|anchored_15|dirichlet(_fine)?_0\.[15]"
)
# These make the paper's experiment cheaper, or fill in what it leaves open. Any other mark makes
# it another experiment.
ECONOMIES = re.compile(
    rf"{SUBSET.pattern}|stand-in encoders|encoded at \d+ px|local\.precision=bf16"
    r"|model\.unit_features=True"
    rf"|seed \d+ is missing|dev split|{re.escape(rehearsal.MARK)}"
)


@dataclass(frozen=True)
class Finding:
    """The evidence of one cell on one statement."""

    key: Key
    marks: Marks
    evidence: Evidence

    @property
    def departures(self) -> set[str]:
        """Its marks, less those that the paper's own cells of ten devices would carry too."""
        marks = set(self.marks.departures) - HARMLESS_MARKS
        return {mark for mark in marks if not mark.startswith("degenerate layout")}

    @property
    def is_papers_kind(self) -> bool:
        """Whether the paper has such a cell, but for stand-ins and other economies."""
        key, marks = self.key, self.departures
        return (
            {key["dataset"], key["shared_set"]} <= PAPER_DATASETS
            and bool(PAPER_PARTITIONS.fullmatch(key["partition"]))
            and (key["encoders"] in PAPER_SETUPS or "stand-in encoders" in marks)
            and all(map(ECONOMIES.fullmatch, marks))
        )

    @property
    def is_reproduction(self) -> bool:
        return not self.departures

    @property
    def margin(self) -> Estimate:
        found, least = Estimate.of(self.evidence.margins), min(self.evidence.margins)
        if self.evidence.is_universal and least < 0:
            return Estimate(least, 0)
        return Estimate(found.mean, 0) if self.evidence.is_exact else found

    @property
    def outcome(self) -> str:
        mean, half_width = self.margin.mean, self.margin.half_width
        if self.evidence.is_trivial and mean > 0:
            return NO_TEST
        if half_width is None or abs(mean) <= half_width:
            return UNDECIDED
        return HELD if mean > 0 else NOT_HELD


def findings(results: Results) -> dict[str, list[Finding]]:
    """Checks each statement in every cell of the paper's kind that it speaks of."""
    metrics = results.metrics[results.metrics["dataset"].isin(PAPER_DATASETS)]
    metrics = metrics.merge(commonest_shares(results.label_counts).reset_index(), "left")
    cells = [(key, rows, Marks.of(select(rows, "cefi"))) for key, rows in groups(metrics, CELL)]
    found: dict[str, list[Finding]] = {statement: [] for statement in [*ON_METRICS, *ON_ANALYSES]}
    for statement, check in ON_METRICS.items():
        for key, rows, marks in cells:
            if evidence := check(key, rows):
                found[statement].append(Finding(key, marks, evidence))
    for statement, (analysis, judge) in ON_ANALYSES.items():
        for seeds in analyses_of_cefi(results, analysis):
            if evidence := judge([one["result"] for one in seeds]):
                marks = Marks.parse(one["marks"] for one in seeds)
                found[statement].append(Finding(seeds[0], marks, evidence))
    return {
        statement: _once(one for one in own if one.is_papers_kind)
        for statement, own in found.items()
    }


def _once(found: Iterable[Finding]) -> list[Finding]:
    """Keeps one finding for a cell that experiments share: that of the most seeds."""
    kept: dict[tuple[str, tuple[str, ...]], Finding] = {}
    for one in found:
        cell = describe(one.key), one.marks.departures
        kept[cell] = max(kept.get(cell, one), one, key=lambda f: len(f.evidence.margins))
    return list(kept.values())


def findings_table(judged: dict[str, list[Finding]]) -> Table:
    """Counts each statement's outcomes. It has no rows if no cell is of the paper's kind."""
    table = Table(
        "claims",
        "The paper's claims, checked",
        "A claim is judged only in cells of the paper's kind: with its data, partitions and "
        "settings. Those with a stand-in encoder, a subset or 16-bit training are counted apart, "
        "as cheaper. In a cell, a claim is held or not held only where the 95% t-interval over "
        "seeds says so; one seed decides nothing, but one counter-example refutes a claim about "
        "every trial. Where a trivial baseline meets it too, that is no test. To beat Solo, CE-FI "
        "must also beat the commonest class. A claim is not held if it fails in one cell, with no "
        "allowance for their number. The thresholds are ours.",
        [
            *("Claim (section)", "Set-up", "Verdict", *(word.capitalize() for word in COUNTED)),
            *("Means meet it", "Means miss it in"),
        ],
    )
    if not any(judged.values()):
        return table
    for statement, found in judged.items():
        for set_up, is_reproduction in (("the paper's", True), ("cheaper", False)):
            if own := [one for one in found if one.is_reproduction == is_reproduction]:
                table.add(statement, set_up, *_tally(own))
        if not found:
            table.add(statement, "", NOT_RUN, *[None] * (len(table.header) - 3))
    return table


def _tally(found: list[Finding]) -> list[Entry]:
    outcomes = Counter(one.outcome for one in found)
    verdict = next(word for word in (NOT_HELD, UNDECIDED, HELD, NO_TEST) if outcomes[word])
    tests = [one for one in found if one.outcome != NO_TEST]
    missed = [one for one in tests if one.margin.mean <= 0]
    missed.sort(key=lambda one: one.outcome != NOT_HELD)
    named = [describe(one.key) for one in missed[:MOST_NAMED]]
    if len(missed) > MOST_NAMED:
        named.append(f"and {len(missed) - MOST_NAMED} more")
    marks = Marks(Marks.joined(one.marks for one in missed[:MOST_NAMED]).departures)
    return [
        Text(verdict, tone="good" if verdict == HELD else "bad" if verdict == NOT_HELD else None),
        *(count(outcomes[word]) for word in COUNTED),
        Number(len(tests) - len(missed), Unit.COUNT, out_of=len(tests)) if tests else None,
        Text(" / ".join(named), marks),
    ]
