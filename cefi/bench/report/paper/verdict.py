"""One verdict on the paper, and a line for each table."""

from collections import Counter

from cefi.bench.report.entries import count
from cefi.bench.report.marks import Marks
from cefi.bench.report.paper import published
from cefi.bench.report.paper.comparison import CLOSE, CLOSE_SHARE, Comparison
from cefi.bench.report.paper.tables import NUMBERS, TABLES
from cefi.bench.report.render.outline import Paragraph
from cefi.bench.report.table import Table, Text

WORDS = ("No", "Partly", "Mostly", "Yes")  # by the thirds of the tested numbers that are close
NEARLY_ALL = 0.9


def verdict(compared: list[Comparison]) -> Paragraph:
    """Says whether the paper reproduces: in a word or two, and then by the counts."""
    tests = [one for one in compared if one.is_tested]
    if not tests:
        none = f"None of the paper's {NUMBERS} numbers ran on whole data."
        return Paragraph([none], "It cannot tell.")
    close = sum(one.verdict == "close" for one in tests)
    word = WORDS[3 * close // len(tests)]
    lead = f"{word}, where it was tested." if len(tests) < NEARLY_ALL * NUMBERS else f"{word}."
    rest = (
        f" of the paper's {NUMBERS} numbers, and {close} of ours are close: within {CLOSE} of its "
        f"accuracy, or {CLOSE_SHARE:.0%} of its cost."
    )
    plain = [one for one in tests if one.is_as_published]
    if not plain:
        lead = f"{word}, but not in its set-up."
        rest += " Each departs from the paper's set-up."
    elif len(plain) < len(tests):
        hits = sum(one.verdict == "close" for one in plain)
        rest += f" Only {len(plain)} ran in the paper's own set-up, of which {hits} are close."
    return Paragraph([Text(f"We tested {len(tests)}", link="#verdict"), rest], lead)


def by_table(compared: list[Comparison]) -> Table:
    table = Table(
        "verdict",
        "How much of each of the paper's tables we tested, and came close to",
        f"Close is within {CLOSE} of an accuracy, or {CLOSE_SHARE:.0%} of a cost. A number is not "
        "tested by a subset of its data, and is no test where a gain of zero would be close too. A "
        "note says how some of a table's tests depart from the paper's set-up.",
        [
            *("Table", "Numbers", "Tested", "Close", "Tested as published"),
            *("Only on a subset", "No test", "Not run"),
        ],
    )
    for item in TABLES:
        own = [one for one in compared if one.table == item.name]
        tests = [one for one in own if one.is_tested]
        verdicts, total = Counter(one.verdict for one in own), len(published.entries(item.name))
        marks = Marks(Marks.joined(one.departures for one in tests).departures)
        counts = [total, len(tests), verdicts["close"], sum(one.is_as_published for one in tests)]
        counts += [verdicts["no vote"], verdicts["no test"], total - len(own)]
        table.add(Text(item.name, marks, f"#{item.slug}" if own else ""), *map(count, counts))
    return table
