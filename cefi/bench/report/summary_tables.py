"""Tables over the whole suite: the headline, our presets against the paper's method, sharing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cefi.bench.report import published
from cefi.bench.report.choices import METRICS, chosen, spec_of
from cefi.bench.report.statistics import BOLD, PAIRED, best_rule, leaders, on, over, paired, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import describe, name, number
from cefi.bench.results.reader import Results, joined_cells
from cefi.core.errors import CefiError
from cefi.core.method_spec import NOT_KNOWN
from cefi.core.registry import PAPER_RULES
from cefi.methods.catalogue import DEFAULT, SPECS, family

TOLERANCE = 0.01
OURS, RIVALS = family("ours"), family("rival")
GREETINGS = ("class_names", "sizes", "digests")  # every fit sends them


def own_methods(rows: pd.DataFrame) -> list[str]:
    """The user's."""
    return [method for method in rows["method"].unique() if method not in SPECS]


def competes(method: str) -> bool:
    """One that shares inputs is a reference, and is never set in bold."""
    return not spec_of(method).shares_inputs


def sends(method: str, traffic: pd.DataFrame) -> str:
    """For a method that does not say, the kinds of message in its fit's ledger."""
    kinds = traffic.loc[traffic["method"] == method, "kind"].unique()
    found = "; ".join(kind for kind in kinds if kind not in GREETINGS) or "nothing"
    return spec_of(method).sends or f"in its fit: {found}"


def labelled(
    metrics: pd.DataFrame, metric: str, variants: Sequence[str] = ("",)
) -> Iterator[tuple[dict[str, Any], str, pd.DataFrame]]:
    """With the metric in place of the accuracy. A label that recurs names its experiment."""
    metrics = on(metrics, metric)
    if metrics.empty and metric == chosen().metric != "accuracy":
        raise CefiError(f"these results have no {metric}")
    cells = joined_cells(metrics[metrics["ablation"].isin(variants)])
    labels = Counter(describe(key) for key, _ in cells)
    for key, rows in cells:
        label = describe(key)
        yield key, label + f" ({key['experiment'].replace('_', ' ')})" * (labels[label] > 1), rows


def _headline_methods(metrics: pd.DataFrame) -> list[str]:
    usual = [
        "solo",
        "cefi",
        *OURS,
        *RIVALS,
        *family("federated"),
        *own_methods(metrics),
        "centralised",
    ]
    has_any = metrics["method"].isin(usual).any()
    return list(chosen().methods) or (usual if has_any else list(metrics["method"].unique()))


def headline(results: Results) -> Table:
    metrics, asked, cefi = results.metrics, chosen(), name("cefi")
    methods = _headline_methods(metrics)
    of_cefi = ("paper", "", "best") if asked.has_paper and asked.metric == "accuracy" else ("",)
    columns = [(m, kind) for m in methods for kind in (of_cefi if m == "cefi" else ("",))]
    titles = {"paper": "Paper", "best": f"{cefi} best"}
    caption = (
        f"± is the standard deviation over seeds.{BOLD} References that share inputs take no part."
    )
    if ("cefi", "best") in columns:
        caption += (
            f" {cefi} is the paper's method, under its default rule (minimum energy) and under the "
            "best of its rules with hindsight. The paper's own figure is for its best rule."
        )
    table = Table(
        "headline",
        asked.caption or f"{METRICS[asked.metric]}, as the mean over origin devices and seeds",
        "" if asked.caption else caption,
        ["Cell", "Seeds", *(titles.get(kind) or name(method) for method, kind in columns)],
    )
    for key, label, rows in labelled(metrics[metrics["method"].isin(methods)], asked.metric):
        theirs = [found.value for rule in PAPER_RULES if (found := published.lookup(key, rule))]
        row, rivals = [table.marked(label, rows["marks"]), str(rows["seed"].nunique())], {}
        for method, kind in columns:
            if kind == "paper":
                row.append(number(max(theirs), "", asked.digits) if theirs else "")
                continue
            ours = best_rule(rows) if kind else select(rows, method)
            if competes(method) and len(ours):  # of CE-FI's two columns, the later one counts
                rivals[method] = (len(table.rows), len(row)), ours
            row.append(over(ours, "seed", asked.digits))
        table.rows.append(row)
        table.set_best(leaders(dict(rivals.values())))
    return table.without_empty_columns()


def differences(results: Results) -> Table:
    own, asked = own_methods(results.metrics), chosen()
    best = f"{name('cefi')} best"
    shortfall = ("cefi_plus", best)
    pairs = [("cefi", "solo"), ("cefi_strict", best), shortfall, ("cefi_plus", "ds_fl")]
    pairs += [("cefi_plus", "centralised"), ("cefi_moments", "cefi_plus")]
    pairs += [("cefi_auto", "solo")]
    pairs += [
        ("cefi_deep", "cefi_plus"),
        ("cefi_deep", best),
        *((rival, DEFAULT) for rival in RIVALS),
    ]
    pairs += [(method, rival) for method in own for rival in ("solo", DEFAULT, best)]
    pairs = list(asked.pairs) or pairs
    table = Table(
        "differences",
        f"Paired differences in {METRICS[asked.metric][0].lower()}{METRICS[asked.metric][1:]}",
        PAIRED,
        ["Cell", *(f"{name(a)} − {name(b)}" for a, b in pairs), f"{name('cefi_plus')} falls short"],
    )
    for _, label, rows in labelled(results.metrics, asked.metric):
        ran = set(rows["method"])
        sides = {
            method: select(rows, method) for method in {m for pair in pairs for m in pair} & ran
        }
        sides[best] = best_rule(rows)
        found = {(a, b): paired(sides[a], sides[b]) for a, b in pairs if {a, b} <= sides.keys()}
        gap = found.get(shortfall)
        verdict = "" if not gap else "yes" if gap.mean < -TOLERANCE else "no"
        if any(found.values()):
            shown = rows[rows["method"].isin([*(m for pair in pairs for m in pair), "cefi"])]
            numbers = [one.text("+", asked.digits) if (one := found.get(p)) else "" for p in pairs]
            table.rows.append([table.marked(label, shown["marks"]), *numbers, verdict])
    header = " ".join(table.without_empty_columns().header)
    falls = f" The last column says where {name('cefi_plus')} is over {TOLERANCE} below {best}."
    table.caption += falls * ("falls short" in header)
    return table


def sharing(results: Results) -> Table:
    def facts(method: str) -> list[str]:
        spec, words = spec_of(method), {True: "yes", False: "no", None: NOT_KNOWN}
        common = spec.needs_common_encoder if method in SPECS else None
        shared = [words[spec.shares_inputs], spec.shares_parameters, words[common]]
        return [name(method), *shared, spec.reads_labels, sends(method, results.traffic)]

    return Table(
        "sharing",
        "What each method shares (Table I)",
        "The last but one column says whether a device reads its labelled data again after it has "
        "trained its local model.",
        ["Method", "Raw inputs", "Parameters", "Common encoder", "Own labels again", "Sends"],
        list(map(facts, chosen().methods or [*SPECS, *own_methods(results.metrics)])),
    )


def missing(results: Results) -> Table:
    return Table(
        "missing",
        "Missing results",
        "These were planned but have not finished. A mean that lacks a seed is marked.",
        ["Experiment", "Cell", "Seed", "What", "First unfinished job"],
        [
            [gap["experiment"], describe(gap), str(gap["seed"]), gap["what"], gap["job"]]
            for gap in results.missing
        ],
    )
