"""A results folder of one cell, whose right answers can be worked out by hand."""

from cefi.bench.report.render.printed import PrintedTable
from cefi.bench.results import records
from cefi.core.storage import write_json

CELL = {
    **{"experiment": "har", "dataset": "uci_har", "shared_set": "uci_har", "encoders": "scratch"},
    **{"partition": "mild", "devices": 3, "sweep": ""},
}
ACCURACY = {
    ("solo", "none"): 0.5,
    **{("cefi", rule): 0.6 for rule in ("max_softmax", "min_entropy", "min_energy")},
    ("cefi", "soft_vote"): 0.8,
    ("cefi", "oracle"): 0.9,
    ("cefi_plus", "ratio"): 0.7,
}
GAINS = [0, 0.02, 0.07]  # of cefi_plus, by seed


def write(
    folder, seeds=(0, 1, 2), gaps=(), name="walking", accuracy=(), counts=(1, 1, 1), **changes
):
    """An entry of `accuracy` is a number, or one for each seed. `counts` is by class."""
    cell = CELL | changes
    common = {"macro_f1": 0, "training_bytes": 0, "query_bytes": 0, "evaluate_on": "test"}
    rows = []
    for seed in seeds:
        for (method, rule), value in (ACCURACY | dict(accuracy)).items():
            mean = value[seed] if isinstance(value, list) else value
            mean += GAINS[seed] * (method == "cefi_plus")
            row = common | cell | {"seed": seed, "method": method, "rule": rule}
            rows += [row | {"origin": k, "accuracy": mean + (k - 1) / 100} for k in range(3)]
    records.write_table(folder, "metrics", rows)
    held = [{"class": f"{name} {index}", "samples": count} for index, count in enumerate(counts)]
    records.write_table(folder, "label_counts", [cell | {"seed": 0, "device": 0} | h for h in held])
    records.write_table(folder, "rounds", [])
    write_json(folder / "analyses.json", [])
    about = {"format": 1, "suite": "s", "titles": {cell["experiment"]: name}}
    gaps = [cell | {"seed": seed, "what": "scores", "job": "j"} for seed in gaps]
    about |= {"datasets": {}, "environments": [], "missing": gaps}
    write_json(folder / "provenance.json", about)
    return folder


def row_of(table, first):
    """The first row whose name has these words, as it is printed, by its columns' titles."""
    rows = ([entry.text for entry in row] for row in PrintedTable.of(table).rows)
    return next(dict(zip(table.titles, row, strict=True)) for row in rows if first in row[0])
