"""Tables II to V in the paper's layout, with our numbers above its own, and a list of them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from cefi.bench.plan.paper_items import ITEMS, PaperItem
from cefi.bench.report.entries import count
from cefi.bench.report.marks import Marks
from cefi.bench.report.paper import published
from cefi.bench.report.paper.comparison import CLOSE, CLOSE_SHARE, Comparison, unit_of_quantity
from cefi.bench.report.paper.costs import COSTS
from cefi.bench.report.table import Absent, Entry, Number, Table, Text, Unit
from cefi.bench.report.wording import name, rule_name

TABLES = [item for item in ITEMS if published.entries(item.name)]
NUMBERS = sum(len(published.entries(item.name)) for item in TABLES)
OURS, PAPER = "ours", "the paper's"
DIGITS = 4  # as the paper has them


@dataclass(frozen=True)
class Layout:
    """A table's first title and its caption, and the row and the column of each number's key."""

    first: str
    caption: str
    place: Callable[[Sequence[str]], tuple[str, str]]


def _by_rule(key: Sequence[str]) -> tuple[str, str]:
    dataset, _, partition, _, rule = key
    return rule_name(rule), f"{name(dataset)}, {name(partition)}"


def _by_alpha(key: Sequence[str]) -> tuple[str, str]:
    dataset, _, partition, _, _ = key
    row = name(dataset)
    if dataset == "cifar100":
        row += ", fine" if "fine" in partition else ", coarse"
    return row, f"α = {partition.rpartition('_')[2]}"


def _by_alpha_and_devices(key: Sequence[str]) -> tuple[str, str]:
    row, column = _by_alpha(key)
    return row, f"{column}, {key[3]} devices"


_ACCURACY = "CE-FI's accuracy, as the mean ± standard deviation over devices."
_GAIN = "CE-FI's accuracy less Solo's, as the mean ± standard deviation over devices and trials."
LAYOUTS = {
    "II": Layout("Rule", _ACCURACY, _by_rule),
    "III": Layout("Dataset", _GAIN, _by_alpha),
    "IV": Layout("Dataset", _GAIN, _by_alpha_and_devices),
    "V": Layout("Metric", "Our bytes are the ledger's.", lambda key: (COSTS[key[4]], "Value")),
}


def paper_tables(compared: list[Comparison]) -> dict[PaperItem, Table]:
    """Lays out each of the paper's tables of which any number has run."""
    ran = {one.table for one in compared}
    return {item: _laid_out(item, compared) for item in TABLES if item.name in ran}


def _laid_out(item: PaperItem, compared: list[Comparison]) -> Table:
    layout = LAYOUTS[item.name.split()[1].partition("(")[0]]
    found = {one.theirs: one for one in compared}
    ours: dict[tuple[str, str], Entry] = {}
    theirs: dict[tuple[str, str], Entry] = {}
    for key, entry in published.entries(item.name).items():
        unit, one = unit_of_quantity(key[4]), found.get(entry)
        theirs[layout.place(key)] = Number(entry.value, unit, DIGITS, deviation=entry.std)
        ours[layout.place(key)] = (
            Number(one.ours.mean, unit, DIGITS, deviation=one.spread, marks=one.departures)
            if one
            else Absent.NOT_RUN
        )
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*ours, strict=True))
    table = Table(
        item.slug,
        f"Our runs beside the paper's {item.name} ({item.topic[0].lower()}{item.topic[1:]})",
        f"{layout.caption} In each pair of rows, the first is ours and the second is that of "
        "Hashimoto et al. (arXiv 2605.05718).",
        [layout.first, "Source", *columns],
        naming=2,
    )
    for row in rows:
        table.add(row, *_with_shared_marks([ours[row, column] for column in columns]))
        table.add(row, PAPER, *(theirs[row, column] for column in columns))
    return table


def _with_shared_marks(entries: list[Entry]) -> list[Entry]:
    """Names a row as ours, and moves the marks that all its numbers have to that name."""
    shared = Marks.shared(one.marks for one in entries if isinstance(one, Number))
    rest = [
        replace(one, marks=one.marks.beyond(shared)) if isinstance(one, Number) else one
        for one in entries
    ]
    return [Text(OURS, shared), *rest]


def every_number(compared: list[Comparison]) -> Table:
    table = Table(
        "reproduction-numbers",
        "Every published number that was run",
        f"A miss is over {CLOSE} from the paper's accuracy, or over {CLOSE_SHARE:.0%} from its "
        "cost, whose difference is a share of the paper's. ± is a 95% t-interval over seeds. A "
        "number that several cells ran is taken from the one most like the paper's. A subset has "
        "no vote, and where a gain of zero would be close too, the number is no test.",
        ["Cell", "Table", "Quantity", "Ours", "Paper", "Difference", "Seeds", "Verdict"],
        naming=3,
    )
    for one in compared:
        unit = unit_of_quantity(one.quantity)
        table.add(
            Text(one.cell, one.marks),
            one.table,
            one.title,
            Number(one.ours.mean, unit, half_width=None if one.is_cost else one.ours.half_width),
            Number(one.theirs.value, unit),
            Number(one.gap, Unit.CHANGE, 0) if one.is_cost else Number(one.gap, Unit.GAIN),
            count(one.seeds),
            one.verdict,
        )
    return table
