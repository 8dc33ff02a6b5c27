"""Tables II to V, with our numbers in the paper's own layout."""

from collections.abc import Callable, Sequence

from cefi.bench.plan.paper_items import ITEMS
from cefi.bench.report import published
from cefi.bench.report.analyses import TRAFFIC
from cefi.bench.report.reproduction import Comparison
from cefi.bench.report.table import NOT_RUN, Table
from cefi.bench.report.wording import name, number

RULES = {
    "random": "Random Selection",
    "soft_vote": "Soft Voting",
    "logit_mean": "Logits Averaging",
    "max_softmax": "Max Softmax",
    "min_entropy": "Min Entropy",
    "min_energy": "Min Energy",
}
Layout = tuple[str, str, Callable[[Sequence[str]], tuple[str, str]]]  # a key's row and column


def _by_rule(key: Sequence[str]) -> tuple[str, str]:
    return RULES[key[4]], f"{name(key[0])}, {name(key[2])}"


def _by_alpha(key: Sequence[str], with_devices: bool = False) -> tuple[str, str]:
    dataset, _, partition, devices, _ = key
    classes = (", fine" if "fine" in partition else ", coarse") * (dataset == "cifar100")
    alpha = f"α = {partition.rpartition('_')[2]}"
    return name(dataset) + classes, alpha + f", {devices} devices" * with_devices


_GAIN = "CE-FI's accuracy less Solo's, as the mean ± standard deviation over devices and trials."
LAYOUTS: dict[str, Layout] = {
    "II": ("Method", "CE-FI's accuracy, as the mean ± standard deviation over devices.", _by_rule),
    "III": ("Dataset", _GAIN, _by_alpha),
    "IV": ("Dataset", _GAIN, lambda key: _by_alpha(key, with_devices=True)),
    "V": ("Metric", "Bytes are those of the ledger.", lambda key: (TRAFFIC[key[4]][0], "Value")),
}


def paper_tables(compared: list[Comparison]) -> dict[str, Table]:
    """By the name of each that has any result."""
    ours, tables = {one.theirs: one for one in compared}, {}
    for item in ITEMS:
        if not (entries := published.entries(item.name)) or not ours.keys() & entries.values():
            continue
        first, caption, place = LAYOUTS[item.name.split()[1].partition("(")[0]]
        cells = {place(key): ours.get(entry) for key, entry in entries.items()}
        rows, columns = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
        table = Table(item.slug, f"{item.name}: {item.topic}", caption, [first, *columns])
        for row in rows:
            table.rows.append([row, *(_entry(table, cells[row, column]) for column in columns)])
        tables[item.name] = table
    return tables


def departures(one: Comparison) -> list[str]:
    is_brief = one.quantity == "gain" and one.seeds < 5
    return [one.marks, *[f"{one.seeds} of the paper's 5 trials"] * is_brief]


def _entry(table: Table, one: Comparison | None) -> str:
    if not one:
        return NOT_RUN
    if one.is_cost:
        return table.marked(TRAFFIC[one.quantity][1](one.ours.mean), departures(one))
    mean = number(one.ours.mean, "+" * (one.quantity == "gain"), 4)
    return table.marked(f"{mean} ± {one.spread:.4f}", departures(one))
