"""Tables of one experiment's metrics."""

from dataclasses import replace

import pandas as pd

from cefi.bench.report.entries import (
    BOLD,
    FURTHER_METRICS,
    PAIRED,
    count,
    gain,
    label,
    mean,
    spread,
)
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import VARIANTS, MethodNames
from cefi.bench.report.paper import published
from cefi.bench.report.statistics import Scores, excluded_nothing, gains, leaders, paired, select
from cefi.bench.report.table import Absent, Entry, Number, Table, Text, Unit
from cefi.bench.report.views.summary import OURS, RIVALS
from cefi.bench.report.wording import counted, describe, name, rule_name
from cefi.bench.results.reader import CELL, PANEL, groups

SITES = {"accuracy": "All sites", "site_accuracy": "Own site", "site_accuracy_own_mix": "Own mix"}
BRACKETS = " In brackets after the paper's number is ours less that."
OWN_AND_ECE = (
    " Own classes is the accuracy on the classes that the origin holds, and ECE is the expected "
    "calibration error."
)


def cooperative(names: MethodNames) -> list[str]:
    """Lists the methods that are shown against Solo."""
    methods = ["cefi", *OURS, *RIVALS, *names.own]
    return [method for method in names.chosen or methods if method in methods]


def _papers(ours: Number | None, theirs: published.Published | None) -> Number | None:
    """Gives the paper's number, with how far ours is from it."""
    if not ours or not theirs:
        return None
    return Number(
        theirs.value, ours.unit, beside=("ours", Number(ours.value - theirs.value, Unit.GAIN))
    )


def _bytes(rows: pd.DataFrame) -> list[Number | None]:
    return [mean(rows, column, Unit.BYTES) for column in ("training_bytes", "query_bytes")]


def rules(rows: pd.DataFrame, names: MethodNames, has_paper: bool = True) -> list[Table]:
    """Compares the ensemble rules: under CE-FI, and under a user's method that tried several."""
    rows = rows[rows["ablation"] == ""]
    tried = rows.groupby("method")["rule"].nunique()
    methods = ["cefi", *(method for method in names.own if tried.get(method, 0) > 1)]
    panels = groups(rows[rows["method"].isin(methods)], [*PANEL, "method"])
    return [
        _rules(f"rules-{index}", panel, key["method"], names, has_paper and key["method"] == "cefi")
        for index, (key, panel) in enumerate(panels, 1)
    ]


def _rules(
    slug: str, panel: pd.DataFrame, method: str, names: MethodNames, compares: bool
) -> Table:
    cells = list(groups(panel, CELL))
    header: list[str | Text] = ["Rule"]
    for key, part in cells:
        header += [label(name(key["partition"]), part), f"{name(key['partition'])}, the paper's"]
    theirs = published.lookup(cells[0][0], "soft_vote") if compares else None
    beside = f", beside the paper's Table {theirs.table}" if theirs else ""
    where = describe({column: cells[0][0][column] for column in PANEL})
    table = Table(
        slug,
        f"{names.label(method)} under each ensemble rule{beside}: {where}",
        "Mean ± standard deviation over origin devices, each averaged over "
        f"{counted(panel['seed'].nunique(), 'seed')}. {BOLD} The oracle reads the true label."
        + (BRACKETS if theirs else ""),
        header,
    )
    rivals: list[dict[tuple[int, int], Scores]] = [{} for _ in cells]
    for rule in panel["rule"].unique():
        row: list[Entry] = [rule_name(rule) or rule]
        for (key, part), scores in zip(cells, rivals, strict=True):
            ours = select(part, method, rule)
            if rule != "oracle":
                scores[len(table.rows), len(row)] = Scores.of(ours)
            score = spread(ours, "origin")
            row += [score, _papers(score, published.lookup(key, rule) if compares else None)]
        table.add(*row)
    for scores in rivals:
        table.set_leaders(leaders(scores))
    return table.without_empty_columns()


def dirichlet_gains(rows: pd.DataFrame, names: MethodNames, has_paper: bool = True) -> list[Table]:
    rows = rows[rows["partition"].str.startswith("dirichlet") & (rows["ablation"] == "")]
    methods, header = cooperative(names), ["Cell", "Trials"]
    for method in methods:
        header += [names.label(method), f"{names.label(method)}, the paper's"]
    caption = f"Mean ± standard deviation over devices and trials. {BOLD}"
    table = Table("gains", "Gain over Solo under Dirichlet partitions", caption, header)
    for key, cell in groups(rows, CELL):
        shown, solo = cell[cell["method"].isin([*methods, "solo"])], select(cell, "solo")
        if solo.empty or shown["method"].nunique() < 2:
            continue
        row: list[Entry] = [label(describe(key), shown), count(cell["seed"].nunique())]
        rivals = {}
        for method in methods:
            ours, score = select(cell, method), None
            if len(ours):
                found = gains(ours, solo)
                score = Number(found.mean(), Unit.GAIN, deviation=found.std())
                rivals[len(table.rows), len(row)] = Scores.of(ours)
            theirs = published.lookup(key, "gain") if has_paper and method == "cefi" else None
            row += [score, _papers(score, theirs)]
        table.add(*row)
        table.set_leaders(leaders(rivals))
    table = table.without_empty_columns()
    if any(title.endswith("the paper's") for title in table.titles):
        table.caption += BRACKETS
    return [table]


def _by_method(cell: pd.DataFrame) -> dict[str, pd.DataFrame]:
    chosen = {method: select(cell, method) for method in cell["method"].unique()}
    return {method: rows for method, rows in chosen.items() if len(rows)}


def _names(
    key: dict[str, object], cell: pd.DataFrame, names: MethodNames
) -> dict[str, list[Entry]]:
    """Names each method's row by the cell and by the method, each with its own marks."""
    where = Text(describe(key), Marks.of_cell(cell))
    return {
        method: [where, Text(names.label(method), Marks.of(rows).beyond(where.marks))]
        for method, rows in _by_method(cell).items()
    }


def _set_best(
    table: Table, column: int, last: dict[str, pd.DataFrame], metric: str, names: MethodNames
) -> None:
    """Flags the leader among the table's last rows, which are those of the methods in `last`."""
    rivals = {
        (row, column): Scores.of(rows, metric)
        for row, (method, rows) in enumerate(last.items(), len(table.rows) - len(last))
        if names.competes(method)
    }
    table.set_leaders(leaders(rivals))


def costs(rows: pd.DataFrame, traffic: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "methods",
        "Every method on the same split, with what it sends",
        "Accuracy is the mean over origin devices, ± its standard deviation over seeds. "
        f"{BOLD} Bytes are totals over all devices. Federated learners report their last round's "
        "server model." + (OWN_AND_ECE if rows["calibration_error"].notna().any() else ""),
        [
            *("Cell", "Method", "Rule", "Accuracy", "Own classes", "ECE", "Macro F1"),
            *("Training", "A query", "Sends"),
        ],
        naming=2,
    )
    for key, cell in groups(rows[rows["ablation"] == ""], CELL):
        methods, named = _by_method(cell), _names(key, cell, names)
        for method, ours in methods.items():
            table.add(
                *named[method],
                rule_name(ours["rule"].iloc[0]),
                spread(ours, "seed"),
                *(
                    mean(ours, metric)
                    for metric in ("own_accuracy", "calibration_error", "macro_f1")
                ),
                *_bytes(ours),
                names.sends(method, traffic),
            )
        _set_best(table, table.titles.index("Accuracy"), methods, "accuracy", names)
    return [table.without_empty_columns()]


def sites(rows: pd.DataFrame, names: MethodNames) -> list[Table]:
    header = ["Cell", "Method"]
    for title in SITES.values():
        header += [title, f"{title} − {names.label('solo')}"]
    table = Table(
        "sites",
        "Real sites: everyone's test rows, and the origin's own",
        f"Accuracy is the mean over origins, ± its standard deviation over seeds. {BOLD} {PAIRED} "
        "With its own mix, an origin expects the classes in the shares of its own training data.",
        [*header, *FURTHER_METRICS],
        naming=2,
    )
    for key, cell in groups(rows[(rows["ablation"] == "") & rows["site_accuracy"].notna()], CELL):
        methods, named, solo = _by_method(cell), _names(key, cell, names), select(cell, "solo")
        for method, ours in methods.items():
            row = named[method]
            for metric in SITES:
                over_solo = None if method == "solo" else paired(ours, solo, metric)
                row += [spread(ours, "seed", metric), gain(over_solo)]
            table.add(*row, *(mean(ours, metric) for metric in FURTHER_METRICS.values()))
        for metric, title in SITES.items():
            _set_best(table, header.index(title), methods, metric, names)
    return [table.without_empty_columns()]


def ablated(cell: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Lists each ablation's method, name and rows, with the unchanged method's rows."""
    found = []
    for key, rows in groups(cell[cell["ablation"] != ""], ["method", "ablation"]):
        method, ablation = key["method"], key["ablation"]
        is_defence = "=" in ablation and Marks.of(rows).defence
        if not is_defence:
            found.append(
                (method, ablation, select(rows, method, "", ablation), select(cell, method))
            )
    return found


def ablations(rows: pd.DataFrame, names: MethodNames) -> list[Table]:
    table = Table(
        "ablations",
        "Ablations",
        f"The difference is from the unchanged method. {PAIRED} "
        "Excluded is the share of the shared set that OOD exclusion removed.",
        [
            *("Cell", "Method", "Variant", "Accuracy", "Difference", "Own site", "Own classes"),
            *("Training", "A query", "Excluded"),
        ],
        naming=3,
    )
    for key, cell in groups(rows, CELL):
        for method, ablation, ours, base in ablated(cell):
            scores: list[Entry] = [spread(ours, "seed"), gain(paired(ours, base))]
            share = mean(ours, "excluded_share", Unit.SHARE)
            table.add(
                describe(key),
                names.label(method),
                label(VARIANTS.get(ablation, ablation), ours),
                *([Absent.NOT_RUN, None] if excluded_nothing(ours) else scores),
                *(mean(ours, metric) for metric in ("site_accuracy", "own_accuracy")),
                *_bytes(ours),
                share and replace(share, digits=0),
            )
    return [table.without_empty_columns()]
