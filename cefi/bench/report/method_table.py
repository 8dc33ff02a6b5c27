"""One table for choosing a method: what it gains at home and over all, sends, leaks and costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report import leaks
from cefi.bench.report.choices import spec_of
from cefi.bench.report.results import CELL, groups, joined_cells
from cefi.bench.report.statistics import best_rule, leaders, select
from cefi.bench.report.suites import Source
from cefi.bench.report.summary_tables import sends
from cefi.bench.report.table import NONE_SENT, NOT_RUN, Table
from cefi.bench.report.wording import beside_defence, counted, describe, name, number, size
from cefi.methods.catalogue import DEFAULT, SPECS

ADAPTED, TIE = "adapted", " ="
# By goal: a column's title, the metric, and the slug of the table that has it.
LEAKS = {
    "reconstruction": ("Queries rebuilt", "variance_recovered", "leaks"),
    "membership": ("Records found", "tpr_at_1%", "membership"),
}
Line = tuple[str, str]  # a method, and its variant


@dataclass(frozen=True)
class Cell:
    source: Source
    key: dict[str, Any]
    rows: pd.DataFrame

    @property
    def breadth(self) -> tuple[int, int]:
        return self.rows["method"].nunique(), self.rows["seed"].nunique()


def method_table(sources: Sequence[Source]) -> Table:
    cells, attacked = _broadest_cells(sources), _attacked_cells(sources)
    lines = _lines([*cells.values(), *attacked.values()])
    table = Table(
        "methods", "Choosing a method", "", ["Method"], [[_label(line)] for line in lines]
    )
    about = []
    for situation, cell in cells.items():
        is_site = bool(cell.rows["site_accuracy"].notna().any())
        own = "site_accuracy" if is_site else "own_accuracy"
        for title, column in (("own", own), ("all", "accuracy")):
            _add_scores(table, f"{situation}: {title}", lines, cell, column, is_site)
        marks = cell.rows.loc[cell.rows["ablation"] == "", "marks"]
        seeds = counted(cell.breadth[1], "seed")
        about.append(table.marked(f"{situation}: {describe(cell.key)}, {seeds}", marks) + ".")
    for goal, cell in attacked.items():
        _add_leaks(table, goal, lines, cell)
        where = f"{LEAKS[goal][0]}: {describe(cell.key)}"
        about.append(table.marked(where, beside_defence(cell.rows["marks"])) + ".")
    if cells:
        _add_costs(table, lines, max(cells.values(), key=lambda cell: cell.breadth))
    table.caption = " ".join([_explanation(lines, attacked), *about])
    return table.without_empty_columns()


def _explanation(lines: list[Line], attacked: dict[str, Cell]) -> str:
    text = (
        "Own is the accuracy on the origin's own site or classes, and all on everybody's. Bold is "
        "a lead outside its 95% interval over seeds; = marks those that tie for the lead."
    )
    text += " CE-FI has its best rule, with hindsight." * (("cefi", "") in lines)
    text += " To adapt, an origin sees the queries without labels." * ((DEFAULT, ADAPTED) in lines)
    if "reconstruction" in attacked:
        text += (
            " Queries rebuilt is the share of their variance that a peer's best attack recovers."
        )
    if "membership" in attacked:
        text += (
            " Records found is the share of a member's training records that LiRA identifies while "
            f"it wrongly accuses 1% of others. {leaks.LIRA}"
        )
    return text


def _situation(cell: Cell) -> str:
    if cell.key["partition"] == "natural":
        return "Real sites"
    return "Frozen encoders" if cell.key["encoders"] in cell.source.results.frozen else "Scratch"


def _broadest_cells(sources: Sequence[Source]) -> dict[str, Cell]:
    """For each situation, the cell with the most methods, and then seeds. No score plays a part."""
    found: dict[str, Cell] = {}
    for source in sources:
        metrics = source.results.metrics
        is_fair = metrics["shared_set"] == metrics["dataset"]
        is_fair &= ~metrics["marks"].str.contains("split.shared_without", regex=False)
        usual = metrics[is_fair & metrics["ablation"].isin(["", ADAPTED])]
        for cell in (Cell(source, *joined) for joined in joined_cells(usual, must_agree=False)):
            situation = _situation(cell)
            found[situation] = max(found.get(situation, cell), cell, key=lambda one: one.breadth)
    return {key: found[key] for key in ("Real sites", "Frozen encoders", "Scratch") if key in found}


def _attacked_cells(sources: Sequence[Source]) -> dict[str, Cell]:
    found: dict[str, Cell] = {}
    for source in sources:
        privacy = source.results.privacy
        plain = privacy[(privacy["defence"] == "none") & (privacy["variant"] == "")]
        for key, rows in groups(plain[plain["goal"].isin(LEAKS)], ["goal", *CELL]):
            goal, cell = key.pop("goal"), Cell(source, key, rows)
            found[goal] = max(found.get(goal, cell), cell, key=lambda one: one.breadth)
    return {goal: found[goal] for goal in LEAKS if goal in found}


def _lines(cells: list[Cell]) -> list[Line]:
    """References that share inputs or an encoder are no choice for a federation."""
    ran = {(m, a): None for cell in cells for m, a in cell.rows[["method", "ablation"]].to_numpy()}
    order = dict.fromkeys(["solo", DEFAULT, *SPECS, *(method for method, _ in ran)])
    lines = ((method, variant) for method in order for variant in ("", ADAPTED))
    return [line for line in lines if line in ran and spec_of(line[0]).family != "reference"]


def _label(line: Line) -> str:
    method, variant = line
    return name(method) + (", adapted" if variant else ", the default" * (method == DEFAULT))


def _rows_of(cell: Cell, line: Line) -> pd.DataFrame:
    best = best_rule(cell.rows) if line == ("cefi", "") else cell.rows[:0]
    return best if len(best) else select(cell.rows, line[0], "", line[1])


def _add_scores(
    table: Table, title: str, lines: list[Line], cell: Cell, metric: str, is_site: bool
) -> None:
    if cell.rows[metric].isna().all():
        return
    column, scored = len(table.header), {}
    table.header.append(title)
    for row, line in enumerate(lines):
        ours = _rows_of(cell, line)
        scored[row, column] = ours = ours.assign(accuracy=ours[metric]).dropna(subset="accuracy")
        table.rows[row].append(number(ours["accuracy"].mean()) if len(ours) else NOT_RUN)
        if len(ours):
            kind = "ablations" if line[1] else "sites" if is_site else "methods"
            table.links[row, column] = cell.source.link(ours["experiment"].iloc[0], kind)
    table.set_best(ahead := leaders(scored))
    for row, _ in ahead if len(ahead) > 1 and cell.breadth[1] > 1 else ():
        table.rows[row][column] += TIE


def _add_leaks(table: Table, goal: str, lines: list[Line], cell: Cell) -> None:
    (title, metric, kind), column = LEAKS[goal], len(table.header)
    rows = cell.rows[(cell.rows["metric"] == metric) & ~cell.rows["attack"].isin(leaks.REFERENCES)]
    table.header.append(title)
    for row, (method, _) in enumerate(lines):
        by_attack, spec = rows[rows["method"] == method].groupby("attack")["value"], spec_of(method)
        if not spec.cooperates or (goal == "reconstruction" and not spec.sends_queries):
            table.rows[row].append(NONE_SENT)
        elif len(by_attack):
            table.rows[row].append(f"{max(by_attack.mean().max(), 0):.1%}")
            table.links[row, column] = cell.source.link(cell.key["experiment"], kind)
        else:
            table.rows[row].append(NOT_RUN)


def _add_costs(table: Table, lines: list[Line], cell: Cell) -> None:
    column = len(table.header)
    table.header += [f"A fit's bytes ({_situation(cell).lower()})", "What leaves a member"]
    for row, line in enumerate(lines):
        ours = _rows_of(cell, line)
        cost = size(ours["training_bytes"].mean()) if len(ours) else NOT_RUN
        table.rows[row] += [cost, sends(line[0], cell.source.results.traffic)]
        if len(ours):
            kind = "ablations" if line[1] else "methods"
            table.links[row, column] = cell.source.link(ours["experiment"].iloc[0], kind)
