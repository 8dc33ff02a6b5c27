"""Whether each claim is held. Only an interval decides; a mean alone leaves it undecided."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from cefi.bench.report.analyses import is_of_cefi
from cefi.bench.report.statements import ON_ANALYSES, ON_METRICS, Evidence, Key
from cefi.bench.report.statistics import Estimate, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import all_marks, describe
from cefi.bench.results.reader import CELL, Results, groups
from cefi.data.catalogue import DATASETS

HELD, NOT_HELD, UNDECIDED = "held", "not held", "undecided"
NO_TEST, NOT_RUN = "no test", "not run"
PAPER_SETUPS = ("scratch", "unified", "heterogeneous")
# The paper's own ten-device and Edge Ensemble runs carry these too.
HARMLESS_MARKS = {"", "devices share an encoder"}
MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    key: Key
    marks: str
    evidence: Evidence

    @property
    def is_reproduction(self) -> bool:
        is_papers = self.key["dataset"] in DATASETS and self.key["encoders"] in PAPER_SETUPS
        return is_papers and self.marks in HARMLESS_MARKS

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
    cells, found = list(groups(_with_commonest_share(results), CELL)), {}
    for claim, check in ON_METRICS.items():
        found[claim] = _once(
            Finding(key, all_marks(select(rows, "cefi")["marks"]), evidence)
            for key, rows in cells
            if (evidence := check(key, rows))
        )
    for claim, (analysis, judge) in ON_ANALYSES.items():
        by_cell = defaultdict(list)
        for one in filter(is_of_cefi, results.analysed(analysis)):
            by_cell[tuple(one[column] for column in CELL)].append(one)
        found[claim] = _once(
            Finding(seeds[0], all_marks(one["marks"] for one in seeds), evidence)
            for seeds in by_cell.values()
            if (evidence := judge([one["result"] for one in seeds]))
        )
    return found


def _with_commonest_share(results: Results) -> pd.DataFrame:
    """The accuracy to expect of always answering the commonest class of the private data."""
    counts = results.label_counts.groupby([*CELL, "class"])["samples"].sum().groupby(CELL)
    shares = (counts.max() / counts.sum()).rename("commonest_share").reset_index()
    return results.metrics.merge(shares, "left")


def _once(found: Iterable[Finding]) -> list[Finding]:
    """Experiments may share a cell. The one with the most seeds speaks for it."""
    kept: dict[tuple[str, str], Finding] = {}
    for one in found:
        cell = describe(one.key), one.marks
        kept[cell] = max(kept.get(cell, one), one, key=lambda f: len(f.evidence.margins))
    return list(kept.values())


def verdict(found: list[Finding]) -> str:
    outcomes = {finding.outcome for finding in found}
    return next((one for one in (NOT_HELD, UNDECIDED, HELD, NO_TEST) if one in outcomes), NOT_RUN)


def tally(outcomes: Iterable[str]) -> list[str]:
    """Such as ["2 held", "1 undecided"]."""
    counts, order = Counter(outcomes), (HELD, NOT_HELD, UNDECIDED, NO_TEST, NOT_RUN)
    return [f"{counts[outcome]} {outcome}" for outcome in order if counts[outcome]]


def _counted(found: list[Finding]) -> str:
    each = tally(finding.outcome for finding in found)
    if len(each) == 1:
        return f"{verdict(found)} ({len(found)} cell{'s' * (len(found) > 1)})"
    return verdict(found) + (f" ({', '.join(each)})" if each else "")


def claims(judged: dict[str, list[Finding]]) -> Table:
    table = Table(
        "claims",
        "The paper's claims, checked",
        "In a cell, a claim is held or not held only where the 95% t-interval over seeds says so; "
        "one seed decides nothing, but one counter-example refutes a claim about every trial. "
        "Where a trivial baseline meets it too, that is no test. To beat "
        "Solo, CE-FI must also beat the commonest class. A claim is not held if it fails in one "
        "cell, with no allowance for their number. The thresholds are ours. Marked cells, and "
        "those with your own data or encoders, are no reproduction.",
        ["Claim (section)", "Reproduction", "Other cells", "Means meet it", "Means miss it in"],
    )
    for claim, found in judged.items():
        tests = [finding for finding in found if finding.outcome != NO_TEST]
        missed = [finding for finding in tests if finding.margin.mean <= 0]
        missed.sort(key=lambda finding: finding.outcome != NOT_HELD)
        named = [table.marked(describe(f.key), [f.marks]) for f in missed[:MOST_NAMED]]
        named += [f"and {len(missed) - MOST_NAMED} more"] * (len(missed) > MOST_NAMED)
        table.rows.append(
            [
                claim,
                _counted([finding for finding in found if finding.is_reproduction]),
                _counted([finding for finding in found if not finding.is_reproduction]),
                f"{len(tests) - len(missed)} of {len(tests)}" if tests else "",
                " / ".join(named),
            ]
        )
    return table
