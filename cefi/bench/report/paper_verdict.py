"""One verdict on the paper, with a line for each of its tables; and what ran of its figures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cefi.bench.plan.paper_items import ITEMS, SHARING, PaperItem
from cefi.bench.report import published
from cefi.bench.report.paper_tables import departures
from cefi.bench.report.reproduction import CLOSE, CLOSE_SHARE, Comparison, nearest_of
from cefi.bench.report.suites import Source
from cefi.bench.report.table import Table
from cefi.bench.report.verdicts import HARMLESS_MARKS
from cefi.bench.report.wording import all_marks, describe, is_toy
from cefi.bench.results.reader import CELL

TABLES = [item for item in ITEMS if published.entries(item.name)]
NUMBERS = sum(len(published.entries(item.name)) for item in TABLES)


def compared(sources: Sequence[Source]) -> list[Comparison]:
    return nearest_of(one for source in sources for one in source.compared)


def verdict(sources: Sequence[Source]) -> tuple[str, str]:
    """A word or two, and the sentences behind them."""
    found = compared(sources)
    tests = [one for one in found if one.verdict in ("close", "miss")]
    if not tests:
        return "It cannot tell.", f"None of the paper's {NUMBERS} numbers ran on whole data."
    close = sum(one.verdict == "close" for one in tests)
    plain = [one for one in tests if all_marks(departures(one)) in HARMLESS_MARKS]
    word = ("No", "Partly", "Mostly", "Yes")[3 * close // len(tests)]
    rest = (
        f"Of the paper's {NUMBERS} numbers, {len(tests)} were tested, and we are close to {close}."
    )
    if not plain:
        return f"{word}, but not in its set-up.", f"{rest} Each departs from the paper's set-up."
    if len(plain) < len(tests):
        hits = sum(one.verdict == "close" for one in plain)
        rest += f" Of the {len(plain)} that ran in its own set-up, we are close to {hits}."
    return word + (", where it was tested." if len(tests) < 0.9 * NUMBERS else "."), rest


def by_table(sources: Sequence[Source]) -> Table:
    table = Table(
        "verdict",
        "The paper's tables",
        f"Close is within {CLOSE} of an accuracy, or {CLOSE_SHARE:.0%} of a cost. A number is not "
        "tested by a subset of its data, or where a gain of zero would be close too.",
        ["Table", "Numbers", "Tested", "Close", "Departures, and what is not tested"],
    )
    found = compared(sources)
    for row, item in enumerate(TABLES):
        own = [one for one in found if f"Table {one.theirs.table}" == item.name]
        counts, total = Counter(one.verdict for one in own), len(published.entries(item.name))
        marks = Counter(
            all_marks(departures(one)) for one in own if one.verdict in ("close", "miss")
        )
        notes = [f"{count} with {_plainly(mark)}" for mark, count in marks.items() if mark]
        notes += [f"{counts['no vote']} only on a subset"] * bool(counts["no vote"])
        notes += [f"{counts['no test']} no test"] * bool(counts["no test"])
        notes += [f"{total - len(own)} not run"] * (len(own) < total)
        tested = counts["close"] + counts["miss"]
        numbers = [str(total), str(tested), str(counts["close"]) if tested else ""]
        table.rows.append([item.name, *numbers, "; ".join(notes) or "none"])
        if own:
            table.links[row, 0] = f"#{item.slug}"
            table.links[row, 3] = "#reproduction-numbers"
    return table


def _plainly(marks: str) -> str:
    return marks.replace("local.precision=bf16", "training in bf16").replace("; ", " and ")


def coverage(sources: Sequence[Source]) -> Table:
    table = Table(
        "coverage",
        "Each of the paper's tables and figures: what ran, and how",
        "To make one at full size: cefi run paper --only NAME. With plan in place of run, that "
        "says what it takes. Figs. 1 to 3 are diagrams.",
        ["In the paper", "NAME", "Suite", "What ran", "Departures"],
    )
    for item in ITEMS:
        shown = [(source, *_ran(item, source)) for source in sources]
        lines = [(source, cells, marks) for source, cells, marks in shown if cells]
        for index, (source, cells, marks) in enumerate(lines[: 1 if item == SHARING else None]):
            table.links[len(table.rows), 2] = f"{source.page}#paper-{item.slug}"
            named = ["", ""] if index else [f"{item.name}: {item.topic}", item.slug]
            table.rows.append([*named, source.name, "; ".join(cells), marks or "none"])
        if not lines:
            why = "Not run: no published suite has the paper's cell."
            table.rows.append([f"{item.name}: {item.topic}", item.slug, "", why, ""])
    return table


def _ran(item: PaperItem, source: Source) -> tuple[list[str], str]:
    """Its cells' data sets and models, and their marks."""
    if item == SHARING:
        return ["It needs no run."], ""
    if item in TABLES:
        own = [one for one in source.compared if f"Table {one.theirs.table}" == item.name]
        found = [(one.key, all_marks(departures(one))) for one in own]
    else:
        results = source.results
        if analyses := item.keys.get("analyses"):
            rows: list[Any] = results.analysed(analyses[0])
        else:
            metrics = results.metrics[results.metrics["method"].isin(item.methods)]
            is_varied = (metrics["ablation"] != "") == ("ablations" in item.kinds)
            rows = metrics.loc[is_varied, [*CELL, "marks"]].drop_duplicates().to_dict("records")
        found = [(row, row["marks"]) for row in rows if item.stands_for(results.titles, row)]
    cells = ({k: key[k] for k in CELL if k != "partition"} | {"sweep": ""} for key, _ in found)
    marks = all_marks("a subset" if is_toy(marks) else marks for _, marks in found)
    return list(dict.fromkeys(map(describe, cells))), marks
