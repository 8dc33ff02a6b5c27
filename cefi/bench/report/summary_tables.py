"""Tables over the whole suite: the headline, our presets against the paper's method, sharing."""

import pandas as pd

from cefi.bench.report import published
from cefi.bench.report.choices import chosen, spec_of
from cefi.bench.report.results import CELL, Results, groups
from cefi.bench.report.statistics import best_of, best_rule, over, paired, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import describe, name
from cefi.core.method_spec import NOT_KNOWN
from cefi.core.registry import PAPER_RULES
from cefi.methods.catalogue import SPECS, family

TOLERANCE = 0.01
OURS, RIVALS = family("ours"), family("rival")
OURS_BEST = " Ours best is the best of our methods in the cell, with hindsight, which favours us."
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


def _joined(rows: list[tuple[set[int], list[str]]]) -> list[list[str]]:
    """Experiments may share a cell. Rows of its same seeds become one, unless they disagree."""
    kept: list[tuple[set[int], list[str]]] = []
    for seeds, row in rows:
        for earlier_seeds, earlier in kept:
            pairs = list(zip(earlier, row, strict=True))
            if seeds == earlier_seeds and all(a == b or "" in (a, b) for a, b in pairs):
                earlier[:] = [old or new for old, new in pairs]
                break
        else:
            kept.append((seeds, row))
    return [row for _, row in kept]


def _headline_methods(metrics: pd.DataFrame) -> list[str]:
    usual = ["solo", "cefi", *OURS, *RIVALS, *own_methods(metrics), "centralised"]
    has_any = metrics["method"].isin(usual).any()
    return list(chosen().methods) or (usual if has_any else list(metrics["method"].unique()))


def headline(results: Results) -> Table:
    metrics = results.metrics[results.metrics["ablation"] == ""]
    methods, cefi = _headline_methods(metrics), name("cefi")
    columns = [
        (m, kind) for m in methods for kind in (("paper", "", "best") if m == "cefi" else ("",))
    ]
    titles = {"paper": "Paper", "best": f"{cefi} best"}
    table = Table(
        "headline",
        "Accuracy, as the mean over origin devices and seeds",
        "± is the standard deviation over seeds. The best of a row is in bold, leaving out the "
        "paper's figure and the methods that share inputs."
        + f" {cefi} is the paper's method, under its default rule (minimum energy) and under the "
        "best of its rules with hindsight. The paper's own figure is for its best rule."
        * ("cefi" in methods),
        ["Cell", "Seeds", *(titles.get(kind) or name(method) for method, kind in columns)],
    )
    lines = []
    for key, rows in groups(metrics[metrics["method"].isin(methods)], CELL):
        theirs = [found.value for rule in PAPER_RULES if (found := published.lookup(key, rule))]
        special = {
            "paper": f"{max(theirs):.3f}" if theirs else "",
            "best": over(best_rule(rows), "seed"),
        }
        numbers = [
            special.get(kind, over(select(rows, method), "seed")) for method, kind in columns
        ]
        cell, seeds = table.marked(describe(key), rows["marks"]), set(rows["seed"])
        lines.append((seeds, [cell, str(len(seeds)), *numbers]))
    table.rows = _joined(lines)
    rivals = [i for i, (m, kind) in enumerate(columns, 2) if kind != "paper" and competes(m)]
    for index in range(len(table.rows)):
        table.set_best([index], rivals)
    return table.without_empty_columns()


def differences(results: Results) -> Table:
    own = own_methods(results.metrics)
    best, ours = f"{name('cefi')} best", "ours best"
    shortfall = ("cefi_plus", best)
    pairs = [("cefi", "solo"), ("cefi_strict", best), shortfall, ("cefi_plus", "ds_fl")]
    pairs += [("cefi_plus", "centralised"), ("cefi_moments", "cefi_plus")]
    pairs += [("cefi_auto", "solo")]
    pairs += [("cefi_deep", "cefi_plus"), ("cefi_deep", best), *((rival, ours) for rival in RIVALS)]
    pairs += [(method, rival) for method in own for rival in ("solo", best)]
    table = Table(
        "differences",
        "Paired differences in accuracy",
        "Differences are taken within a seed and an origin, and averaged over origins. ± is a 95% "
        "t-interval over seeds; one seed gives none. The last column lists every cell where "
        f"{name('cefi_plus')} is more than {TOLERANCE} below {name('cefi')}'s best rule."
        + (OURS_BEST if results.metrics["method"].isin(RIVALS).any() else ""),
        ["Cell", *(f"{name(a)} − {name(b)}" for a, b in pairs), f"{name('cefi_plus')} falls short"],
    )
    lines = []
    for key, rows in groups(results.metrics[results.metrics["ablation"] == ""], CELL):
        sides = {method: select(rows, method) for method in {m for pair in pairs for m in pair}}
        sides |= {best: best_rule(rows), ours: best_of(rows, OURS)}
        found = {(a, b): paired(sides[a], sides[b]) for a, b in pairs if len(sides[a])}
        gap = found.get(shortfall)
        verdict = "" if not gap else "yes" if gap.mean < -TOLERANCE else "no"
        if any(found.values()):
            shown = rows[rows["method"].isin(["cefi", *OURS, *RIVALS, *own])]
            cell = table.marked(describe(key), shown["marks"])
            numbers = [str(found.get(pair) or "") for pair in pairs]
            lines.append((set(rows["seed"]), [cell, *numbers, verdict]))
    table.rows = _joined(lines)
    return table.without_empty_columns()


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
