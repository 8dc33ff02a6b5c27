"""Tables over a whole suite: each method in each cell, paired differences, sharing and gaps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cefi.bench.report.choices import METRICS, Choices
from cefi.bench.report.entries import BOLD, PAIRED, count, gain, spread
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import VARIANTS, MethodNames
from cefi.bench.report.paper import published
from cefi.bench.report.statistics import Scores, best_rule, leaders, paired, select
from cefi.bench.report.table import Absent, Entry, Number, Table, Text
from cefi.bench.report.wording import counted, describe
from cefi.bench.results.reader import Results, joined_cells
from cefi.core.method_spec import NOT_KNOWN
from cefi.core.registry import PAPER_RULES
from cefi.methods.catalogue import DEFAULT, SPECS, family

TOLERANCE = 0.01
OURS, RIVALS = family("ours"), family("rival")
# These stand among the methods for CE-FI under its best rule, and for the paper's own figure.
BEST, PAPER = "cefi best", "the paper"
SEEDS = f"± is the standard deviation over seeds. {BOLD} References that share inputs take no part."


def named_cells(
    metrics: pd.DataFrame, choices: Choices, variants: Sequence[str] = ("",)
) -> Iterator[tuple[dict[str, Any], Text, pd.DataFrame]]:
    """Yields each cell's key, name and rows. A name that recurs has its experiment's added."""
    cells = joined_cells(metrics[metrics["ablation"].isin(variants)])
    names = Counter(choices.cell_name(key) for key, _ in cells)
    for key, rows in cells:
        name = choices.cell_name(key)
        if names[name] > 1:
            name += f" ({key['experiment'].replace('_', ' ')})"
        yield key, Text(name, Marks.of_cell(rows)), rows


def _scored(results: Results, choices: Choices) -> pd.DataFrame:
    return results.metrics[results.metrics[choices.metric].notna()]


def _title(choices: Choices) -> str:
    unit = " in per cent" if choices.style.in_per_cent else ""
    usual = f"{METRICS[choices.metric]}{unit}, as the mean over origin devices and seeds"
    return choices.caption or usual


def _score(rows: pd.DataFrame, metric: str, named: Marks) -> Number | None:
    """Gives a method's mean, with the marks that the names of its row and column lack."""
    score = spread(rows, "seed", metric)
    return score and replace(score, marks=Marks.of(rows).beyond(named))


def _label(method: str, names: MethodNames) -> str:
    return {PAPER: "Paper", BEST: f"{names.label('cefi')} best"}.get(method) or names.label(method)


def headline(results: Results, choices: Choices, names: MethodNames) -> Table:
    """Makes the table of every cell, with a column for each method."""
    metrics, metric = _scored(results, choices), choices.metric
    usual = ["solo", "cefi", *OURS, *RIVALS, *family("federated"), *names.own, "centralised"]
    if not metrics["method"].isin(usual).any():
        usual = list(metrics["method"].unique())
    columns, caption = list(choices.methods) or usual, SEEDS
    if "cefi" in columns and choices.has_paper and metric == "accuracy":
        place = columns.index("cefi")
        columns[place : place + 1] = [PAPER, "cefi", BEST]
        caption += (
            f" {names.label('cefi')} is the paper's method, under its default rule (minimum "
            "energy) and under the best of its rules with hindsight. The paper's own figure is for "
            "its best rule."
        )
    header = ["Cell", "Seeds", *(_label(method, names) for method in columns)]
    caption = "" if choices.caption else caption
    table = Table("headline", _title(choices), caption, header, style=choices.style)
    for key, name, rows in named_cells(metrics[metrics["method"].isin(columns)], choices):
        entries: list[Entry] = [name, count(rows["seed"].nunique())]
        rivals = {}
        for method in columns:
            if method == PAPER:
                theirs = filter(None, (published.lookup(key, rule) for rule in PAPER_RULES))
                best = max((found.value for found in theirs), default=None)
                entries.append(None if best is None else Number(best))
                continue
            ours = best_rule(rows) if method == BEST else select(rows, method)
            if len(ours) and names.competes(method):  # of CE-FI's two columns, the later counts
                place_and_scores = (len(table.rows), len(entries)), Scores.of(ours, metric)
                rivals[ours["method"].iloc[0]] = place_and_scores
            entries.append(_score(ours, metric, name.marks) if len(ours) else None)
        table.add(*entries)
        table.set_leaders(leaders(dict(rivals.values()), metric))
    return table.without_empty_columns()


def by_method(results: Results, choices: Choices, names: MethodNames) -> Table:
    """Makes the table for a user's paper, with a row for each method and a column for each cell."""
    metrics, metric = _scored(results, choices), choices.metric
    variants = [""] if choices.methods else list(VARIANTS)
    cells = [(name, rows) for _, name, rows in named_cells(metrics, choices, variants)]
    seeds = sorted({rows["seed"].nunique() for _, rows in cells}) or [0]
    over = counted(seeds[0], "seed") if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]} seeds"
    caption = "" if choices.caption else f"With {over}. {SEEDS}"
    header: list[str | Text] = ["Method", *(name for name, _ in cells)]
    table = Table("by-method", _title(choices), caption, header, style=choices.style)
    rivals: list[dict[tuple[int, int], Scores]] = [{} for _ in cells]
    for method in choices.methods or metrics["method"].unique():
        for variant in variants:
            parts = [select(rows, method, "", variant) for _, rows in cells]
            if not any(map(len, parts)):
                continue
            own = _own_marks(parts, [name.marks for name, _ in cells])
            entries: list[Entry] = [Text(names.label(method, variant), own)]
            for (name, _), ours, scores in zip(cells, parts, rivals, strict=True):
                if names.competes(method):
                    scores[len(table.rows), len(entries)] = Scores.of(ours, metric)
                named = Marks.joined([name.marks, own])
                entries.append(_score(ours, metric, named) or Absent.NOT_RUN)
            table.add(*entries)
    for scores in rivals:
        table.set_leaders(leaders(scores, metric))
    return table


def _own_marks(parts: list[pd.DataFrame], of_cells: list[Marks]) -> Marks:
    """Finds the marks that a method has wherever it ran, and that those cells lack."""
    pairs = zip(parts, of_cells, strict=True)
    return Marks.shared(Marks.of(rows).beyond(cell) for rows, cell in pairs if len(rows))


def _usual_pairs(own: Sequence[str]) -> list[tuple[str, str]]:
    return [
        *(("cefi", "solo"), ("cefi_strict", BEST), ("cefi_plus", BEST), ("cefi_plus", "ds_fl")),
        *(("cefi_plus", "centralised"), ("cefi_moments", "cefi_plus"), (DEFAULT, "solo")),
        *(("cefi_deep", "cefi_plus"), ("cefi_deep", BEST)),
        *((rival, DEFAULT) for rival in RIVALS),
        *((method, rival) for method in own for rival in ("solo", DEFAULT, BEST)),
    ]


def differences(results: Results, choices: Choices, names: MethodNames) -> Table:
    """Makes the table of paired differences between methods, in every cell."""
    pairs, metric = list(choices.pairs) or _usual_pairs(names.own), choices.metric
    plus, what = names.label("cefi_plus"), METRICS[metric][0].lower() + METRICS[metric][1:]
    titles = [f"{_label(first, names)} − {_label(second, names)}" for first, second in pairs]
    table = Table(
        "differences",
        f"Paired differences in {what}" + (", in points" if choices.style.in_per_cent else ""),
        PAIRED,
        ["Cell", *titles, f"{plus} falls short"],
        style=replace(choices.style, latex_caption=None),
    )
    for _, name, rows in named_cells(_scored(results, choices), choices):
        sides = {method: select(rows, method) for method in rows["method"].unique()}
        sides[BEST] = best_rule(rows)
        found: dict[tuple[str, str], Number] = {}
        for pair in pairs:
            if set(pair) <= sides.keys():
                both = [sides[method] for method in pair]
                if difference := gain(paired(both[0], both[1], metric)):
                    marks = Marks.joined(map(Marks.of, both)).beyond(name.marks)
                    found[pair] = replace(difference, marks=marks)
        falls_short = ""
        if metric == "accuracy" and ("cefi_plus", BEST) in found:
            falls_short = "yes" if found["cefi_plus", BEST].value < -TOLERANCE else "no"
        if found:
            table.add(name, *map(found.get, pairs), falls_short)
    if any(row[-1] for row in table.rows):
        best = _label(BEST, names)
        table.caption += f" The last column says where {plus} is over {TOLERANCE} below {best}."
    return table.without_empty_columns()


def sharing(results: Results, names: MethodNames) -> Table:
    table = Table(
        "sharing",
        "What each method shares, by our own account, after the paper's Table I",
        "The last but one column says whether a device reads its labelled data again after it has "
        "trained its local model.",
        ["Method", "Raw inputs", "Parameters", "Common encoder", "Own labels again", "Sends"],
    )
    words = {True: "yes", False: "no", None: NOT_KNOWN}
    for method in names.chosen or [*SPECS, *names.own]:
        spec = names.spec(method)
        table.add(
            names.label(method),
            words[spec.shares_inputs],
            spec.shares_parameters,
            words[spec.needs_common_encoder if method in SPECS else None],
            spec.reads_labels,
            names.sends(method, results.traffic),
        )
    return table


def missing(results: Results, names: MethodNames) -> Table:
    table = Table(
        "missing",
        "Missing results",
        "These were planned but have not finished. A mean that lacks a seed is marked.",
        ["Experiment", "Cell", "Method", "Seed", "What", "First unfinished job"],
    )
    for gap in results.missing:
        method = names.label(gap["method"]) if gap.get("method") else ""
        seed = count(gap["seed"])
        table.add(gap["experiment"], describe(gap), method, seed, gap["what"], gap["job"])
    return table.without_empty_columns()
