"""Tables of one experiment's metrics. A table with no rows is left out of the report."""

import pandas as pd

from cefi.bench.report import published
from cefi.bench.report.choices import chosen
from cefi.bench.report.results import CELL, PANEL, groups
from cefi.bench.report.statistics import gains, over, paired, select
from cefi.bench.report.summary_tables import OURS, RIVALS, competes, own_methods, sends
from cefi.bench.report.table import Table
from cefi.bench.report.wording import defence_of, describe, name, size

COOPERATIVE = ("cefi", *OURS, *RIVALS)
SITES = {"accuracy": "All sites", "site_accuracy": "Own site", "site_accuracy_own_mix": "Own mix"}
OWN_AND_ECE = (
    " Own classes is the accuracy on the classes that the origin holds, and ECE is the expected "
    "calibration error."
)


def cooperative(rows: pd.DataFrame) -> list[str]:
    methods = [*COOPERATIVE, *own_methods(rows)]
    return [method for method in chosen().methods or methods if method in methods]


def _beside(ours: float, theirs: published.Published | None, sign: str = "") -> list[str]:
    if not theirs:
        return ["", ""]
    return [f"{theirs.value:{sign}.3f} ± {theirs.std:.3f}", f"{ours - theirs.value:+.3f}"]


def rules(rows: pd.DataFrame) -> list[Table]:
    """For CE-FI, and for each of the user's methods that was tried under several rules."""
    tried = rows[rows["ablation"] == ""].groupby("method")["rule"].nunique()
    methods = ["cefi", *(method for method in own_methods(rows) if tried.get(method, 0) > 1)]
    found = groups(rows[rows["method"].isin(methods)], [*PANEL, "method"])
    tables = []
    for index, (key, panel) in enumerate(found, 1):
        method, cells = key.pop("method"), list(groups(panel, CELL))
        table = Table(
            f"rules-{index}",
            f"{name(method)} under each ensemble rule (Table II): {describe(key)}",
            "Mean ± standard deviation over origin devices, each averaged over "
            f"{panel['seed'].nunique()} seed(s). The best rule is in bold; the oracle reads "
            "the true label.",
            ["Rule"],
        )
        for cell, part in cells:
            marks = part.loc[part["ablation"] == "", "marks"]
            table.header += [table.marked(name(cell["partition"]), marks), "paper", "difference"]
        for rule in panel.loc[panel["ablation"] == "", "rule"].unique():
            row = [rule]
            for cell, part in cells:
                ours = select(part, method, rule)
                theirs = published.lookup(cell, rule) if method == "cefi" else None
                row += [over(ours, "origin"), *_beside(ours["accuracy"].mean(), theirs)]
            table.rows.append(row)
        fair = [index for index, row in enumerate(table.rows) if row[0] != "oracle"]
        for column in range(1, len(table.header), 3):
            table.set_best(fair, [column])
        tables.append(table.without_empty_columns())
    return tables


def dirichlet_gains(rows: pd.DataFrame) -> list[Table]:
    methods = cooperative(rows)
    table = Table(
        "gains",
        "Gain over Solo under Dirichlet partitions (Tables III and IV)",
        "Mean ± standard deviation over devices and trials, as the paper has it. The best of our "
        "runs is in bold.",
        ["Cell", "Trials", *(t for m in methods for t in (name(m), "paper", "difference"))],
    )
    for key, cell in groups(rows[rows["partition"].str.startswith("dirichlet")], CELL):
        texts = []
        for method in methods:
            gain = gains(select(cell, method), select(cell, "solo"))
            theirs = published.lookup(key, "gain") if method == "cefi" and len(gain) else None
            ours = f"{gain.mean():+.3f} ± {gain.std():.3f}" if len(gain) else ""
            texts += [ours, *_beside(gain.mean(), theirs, "+")]
        if any(texts):
            label = table.marked(describe(key), cell.loc[cell["ablation"] == "", "marks"])
            table.rows.append([label, str(cell["seed"].nunique()), *texts])
            table.set_best([-1], range(2, len(table.header), 3))
    return [table.without_empty_columns()]


def _set_best_method(table: Table, methods: list[str], columns: list[int]) -> None:
    """Among the last rows, which are those of `methods`."""
    rivals = [index for index, method in enumerate(methods, -len(methods)) if competes(method)]
    for column in columns:
        table.set_best(rivals, [column])


def costs(rows: pd.DataFrame, traffic: pd.DataFrame) -> list[Table]:
    table = Table(
        "methods",
        "Every method on the same split, with what it sends",
        "Accuracy is the mean over origin devices, ± its standard deviation over seeds. The best "
        "method that shares no inputs is in bold. Bytes are totals over all devices. Federated "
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
        _set_best_method(table, methods, [table.header.index("Accuracy")])
    return [table.without_empty_columns()]


def sites(rows: pd.DataFrame) -> list[Table]:
    table = Table(
        "sites",
        "Real sites: everyone's test rows, and the origin's own",
        "Accuracy is the mean over origins, ± its standard deviation over seeds. The best method "
        "that shares no inputs is in bold. Differences are paired, ± a 95% t-interval over seeds. "
        "The test rows are the same for every seed, so it leaves out their sampling. "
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
            for scored in (cell.assign(accuracy=cell[column]) for column in SITES):
                ours = select(scored, method)
                gain = method != "solo" and paired(ours, select(scored, "solo"))
                row += [
                    "" if ours["accuracy"].isna().any() else over(ours, "seed"),
                    str(gain or ""),
                ]
            table.rows.append(row)
        _set_best_method(table, list(cell["method"].unique()), [*range(2, len(table.header), 2)])
    return [table]


def _mean(values: "pd.Series[float]") -> str:
    return "" if values.isna().any() else f"{values.mean():.3f}"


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
        "The difference from the unchanged method is paired, ± a 95% t-interval over seeds. "
        "Excluded is the share of the shared set that OOD exclusion removed.",
        ["Cell", "Method", "Variant", "Accuracy", "Difference", "Training", "A query", "Excluded"],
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
                    size(ours["training_bytes"].mean()),
                    size(ours["query_bytes"].mean()),
                    "" if pd.isna(share) else f"{share:.0%}",
                ]
            )
    return [table.without_empty_columns()]
