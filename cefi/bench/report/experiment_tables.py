"""Tables of one experiment's metrics. A table with no rows is left out of the report."""

import pandas as pd

from cefi.bench.report import published
from cefi.bench.report.choices import chosen
from cefi.bench.report.statistics import BOLD, PAIRED, gains, leaders, on, over, paired, select
from cefi.bench.report.summary_tables import OURS, RIVALS, competes, own_methods, sends
from cefi.bench.report.table import Table
from cefi.bench.report.wording import counted, defence_of, describe, name, number, size
from cefi.bench.results.reader import CELL, PANEL, groups

COOPERATIVE = ("cefi", *OURS, *RIVALS)
SITES = {"accuracy": "All sites", "site_accuracy": "Own site", "site_accuracy_own_mix": "Own mix"}
BRACKETS = " In brackets is ours less the paper's."
OWN_AND_ECE = (
    " Own classes is the accuracy on the classes that the origin holds, and ECE is the expected "
    "calibration error."
)


def cooperative(rows: pd.DataFrame) -> list[str]:
    methods = [*COOPERATIVE, *own_methods(rows)]
    return [method for method in chosen().methods or methods if method in methods]


def _beside(ours: float, theirs: published.Published | None, sign: str = "") -> str:
    return f"{number(theirs.value, sign)} ({number(ours - theirs.value, '+')})" if theirs else ""


def rules(rows: pd.DataFrame) -> list[Table]:
    """For CE-FI, and for each of the user's methods that was tried under several rules."""
    tried = rows[rows["ablation"] == ""].groupby("method")["rule"].nunique()
    methods = ["cefi", *(method for method in own_methods(rows) if tried.get(method, 0) > 1)]
    found = groups(rows[rows["method"].isin(methods)], [*PANEL, "method"])
    tables = []
    for index, (key, panel) in enumerate(found, 1):
        method, cells = key.pop("method"), list(groups(panel, CELL))
        theirs = published.lookup(cells[0][0], "soft_vote") if method == "cefi" else None
        beside = f", beside Table {theirs.table}" if theirs else ""
        table = Table(
            f"rules-{index}",
            f"{name(method)} under each ensemble rule{beside}: {describe(key)}",
            "Mean ± standard deviation over origin devices, each averaged over "
            f"{counted(panel['seed'].nunique(), 'seed')}.{BOLD} The oracle reads the true label."
            + BRACKETS
            * bool(theirs),
            ["Rule"],
        )
        for cell, part in cells:
            marks = part.loc[part["ablation"] == "", "marks"]
            table.header += [table.marked(name(cell["partition"]), marks), "paper"]
        for rule in panel.loc[panel["ablation"] == "", "rule"].unique():
            row = [rule]
            for cell, part in cells:
                ours = select(part, method, rule)
                theirs = published.lookup(cell, rule) if method == "cefi" else None
                row += [over(ours, "origin"), _beside(ours["accuracy"].mean(), theirs)]
            table.rows.append(row)
        fair = {index: row[0] for index, row in enumerate(table.rows) if row[0] != "oracle"}
        for column, (_, part) in zip(range(1, len(table.header), 2), cells, strict=True):
            table.set_best(leaders({(r, column): select(part, method, fair[r]) for r in fair}))
        tables.append(table.without_empty_columns())
    return tables


def dirichlet_gains(rows: pd.DataFrame) -> list[Table]:
    methods = cooperative(rows)
    table = Table(
        "gains",
        "Gain over Solo under Dirichlet partitions",
        "Mean ± standard deviation over devices and trials." + BOLD,
        ["Cell", "Trials", *(t for m in methods for t in (name(m), "paper"))],
    )
    for key, cell in groups(rows[rows["partition"].str.startswith("dirichlet")], CELL):
        texts = []
        for method in methods:
            gain = gains(select(cell, method), select(cell, "solo"))
            theirs = published.lookup(key, "gain") if method == "cefi" and len(gain) else None
            ours = f"{number(gain.mean(), '+')} ± {gain.std():.3f}" if len(gain) else ""
            texts += [ours, _beside(gain.mean(), theirs, "+")]
        if any(texts):
            label = table.marked(describe(key), cell.loc[cell["ablation"] == "", "marks"])
            table.rows.append([label, str(cell["seed"].nunique()), *texts])
            places = enumerate(methods, 1)
            table.set_best(leaders({(-1, 2 * place): select(cell, m) for place, m in places}))
    table.caption += BRACKETS * ("paper" in table.without_empty_columns().header)
    return [table]


def _set_best_method(table: Table, cell: pd.DataFrame, methods: list[str], column: int) -> None:
    """Among the last rows, which are those of `methods`."""
    rivals = [
        (row, method) for row, method in enumerate(methods, -len(methods)) if competes(method)
    ]
    table.set_best(leaders({(row, column): select(cell, method) for row, method in rivals}))


def costs(rows: pd.DataFrame, traffic: pd.DataFrame) -> list[Table]:
    table = Table(
        "methods",
        "Every method on the same split, with what it sends",
        "Accuracy is the mean over origin devices, ± its standard deviation over seeds."
        f"{BOLD} Bytes are totals over all devices. Federated "
        "learners report their last round's server model."
        + (OWN_AND_ECE if rows["calibration_error"].notna().any() else ""),
        [
            *("Cell", "Method", "Rule", "Accuracy", "Own classes", "ECE", "Macro F1"),
            *("Training", "A query", "Sends"),
        ],
    )
    for key, cell in groups(rows[rows["ablation"] == ""], CELL):
        methods = [method for method in cell["method"].unique() if len(select(cell, method))]
        for index, method in enumerate(methods):
            ours = select(cell, method)
            rule = ours["rule"].iloc[0]
            table.rows.append(
                [
                    "" if index else describe(key),
                    table.marked(name(method), ours["marks"]),
                    "" if rule == "none" else rule,
                    over(ours, "seed"),
                    *map(_mean, (ours["own_accuracy"], ours["calibration_error"])),
                    _mean(ours["macro_f1"]),
                    size(ours["training_bytes"].mean()),
                    size(ours["query_bytes"].mean()),
                    sends(method, traffic),
                ]
            )
        _set_best_method(table, cell, methods, table.header.index("Accuracy"))
    return [table.without_empty_columns()]


def sites(rows: pd.DataFrame) -> list[Table]:
    table = Table(
        "sites",
        "Real sites: everyone's test rows, and the origin's own",
        "Accuracy is the mean over origins, ± its standard deviation over seeds."
        f"{BOLD} {PAIRED} "
        "With its own mix, an origin expects the classes in the shares of its own training data.",
        [
            "Cell",
            "Method",
            *(text for title in SITES.values() for text in (title, f"{title} − {name('solo')}")),
        ],
    )
    for key, cell in groups(rows[(rows["ablation"] == "") & rows["site_accuracy"].notna()], CELL):
        for index, method in enumerate(cell["method"].unique()):
            marks = select(cell, method)["marks"]
            row = ["" if index else describe(key), table.marked(name(method), marks)]
            for scored in (on(cell, column) for column in SITES):
                ours = select(scored, method)
                gain = method != "solo" and paired(ours, select(scored, "solo"))
                row += [over(ours, "seed"), str(gain or "")]
            table.rows.append(row)
        for place, column in enumerate(SITES, 1):
            _set_best_method(table, on(cell, column), list(cell["method"].unique()), 2 * place)
    return [table]


def _mean(values: "pd.Series[float]") -> str:
    return "" if values.isna().any() else number(values.mean())


def ablated(cell: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Each ablation's method, name and rows, with the unchanged method's rows."""
    found = []
    is_defence = cell["ablation"].str.contains("=") & cell["marks"].map(defence_of).map(bool)
    for key, _ in groups(cell[(cell["ablation"] != "") & ~is_defence], ["method", "ablation"]):
        method, ablation = key["method"], key["ablation"]
        found.append((method, ablation, select(cell, method, "", ablation), select(cell, method)))
    return found


def excluded_nothing(rows: pd.DataFrame) -> bool:
    return bool((rows["excluded_share"] == 0).all())


def ablations(rows: pd.DataFrame) -> list[Table]:
    table = Table(
        "ablations",
        "Ablations",
        f"The difference is from the unchanged method. {PAIRED} "
        "Excluded is the share of the shared set that OOD exclusion removed.",
        [
            "Cell",
            "Method",
            "Variant",
            "Accuracy",
            "Difference",
            "Own site",
            "Own classes",
            "Training",
            "A query",
            "Excluded",
        ],
    )
    for key, cell in groups(rows, CELL):
        for index, (method, ablation, ours, base) in enumerate(ablated(cell)):
            share = ours["excluded_share"].mean()
            numbers = [over(ours, "seed"), str(paired(ours, base) or "")]
            table.rows.append(
                [
                    "" if index else describe(key),
                    name(method),
                    table.marked(ablation, ours["marks"]),
                    *(["not run", ""] if excluded_nothing(ours) else numbers),
                    *map(_mean, (ours["site_accuracy"], ours["own_accuracy"])),
                    size(ours["training_bytes"].mean()),
                    size(ours["query_bytes"].mean()),
                    "" if pd.isna(share) else f"{share:.0%}",
                ]
            )
    return [table.without_empty_columns()]
