"""One table for choosing a method: what it gains at home and over all, sends, leaks and costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report import leaks
from cefi.bench.report.choices import spec_of
from cefi.bench.report.members import ADAPTED, OWN_AND_ALL
from cefi.bench.report.statistics import best_rule, folds, leaders, on, select
from cefi.bench.report.suites import Source
from cefi.bench.report.summary_tables import sends
from cefi.bench.report.table import NONE_SENT, NOT_RUN, Table
from cefi.bench.report.wording import beside_defence, counted, describe, name, number, size
from cefi.bench.results.reader import CELL, groups, joined_cells
from cefi.methods.catalogue import DEFAULT, SPECS

TIE = " ="
SITUATIONS = ("Real sites", "Frozen encoders", "Scratch")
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

    def is_like(self, other: "Cell") -> bool:
        same = (set(self.rows[column]) == set(other.rows[column]) for column in ("method", "seed"))
        return self.source is other.source and all(same)


def method_table(sources: Sequence[Source]) -> Table:
    situations, attacked = _broadest_cells(sources), _attacked_cells(sources)
    scored = [cell for cells in situations.values() for cell in cells]
    lines = _lines([*scored, *attacked.values()])
    table = Table(
        "methods", "Choosing a method", "", ["Method"], [[_label(line)] for line in lines]
    )
    about = []
    for situation, cells in situations.items():
        for title, metric in (("own", "own"), ("all", "accuracy")):
            _add_scores(table, f"{situation}: {title}", lines, cells, metric)
        marks = [
            m for cell in cells for m in select(cell.rows, cell.rows["method"].iloc[0])["marks"]
        ]
        where = "; ".join(describe(cell.key) for cell in cells)
        seeds = counted(cells[0].breadth[1], "seed")
        about.append(table.marked(f"{situation}, with {seeds}: {where}", marks) + ".")
    for goal, cell in attacked.items():
        _add_leaks(table, goal, lines, cell)
        where = f"{LEAKS[goal][0]}: {describe(cell.key)}"
        about.append(table.marked(where, beside_defence(cell.rows["marks"])) + ".")
    if scored:
        _add_costs(table, lines, max(scored, key=lambda cell: cell.breadth))
    table.caption = " ".join([_explanation(lines, attacked), *about])
    return table.without_empty_columns()


def _explanation(lines: list[Line], attacked: dict[str, Cell]) -> str:
    text = (
        f"{OWN_AND_ALL} Each is a mean over the cells named here. Bold is a lead outside its 95% "
        "interval; = marks those that tie for the lead."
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


def _broadest_cells(sources: Sequence[Source]) -> dict[str, list[Cell]]:
    """For each situation, the cells with the most methods and seeds. No score plays a part."""
    found: dict[str, list[Cell]] = {situation: [] for situation in SITUATIONS}
    for source in sources:
        metrics = source.results.metrics
        is_usual = metrics["shared_set"] == metrics["dataset"]
        is_usual &= ~metrics["marks"].str.contains("split.shared_without|partition.bad_peers")
        usual = metrics[is_usual & metrics["ablation"].isin(["", ADAPTED])]
        for cell in (Cell(source, *joined) for joined in joined_cells(usual, must_agree=False)):
            found[_situation(cell)].append(cell)
    broadest = {key: max(cells, key=lambda c: c.breadth) for key, cells in found.items() if cells}
    return {
        key: [cell for cell in found[key] if cell.is_like(one)] for key, one in broadest.items()
    }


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


def _as_one_origin(rows: pd.DataFrame, origin: int) -> pd.DataFrame:
    """A cell's means for each seed, so that cells count alike however many devices they have."""
    means = rows.groupby("seed")[["accuracy"]].mean().assign(origin=origin, folds="")
    if rows["folds"].all():
        means["folds"] = folds(rows).groupby("seed").mean().astype(str).agg(" ".join, axis=1)
    return means.reset_index()


def _evidence(cell: Cell, rows: pd.DataFrame) -> str:
    if rows["own"].notna().all():
        return f"{cell.source.page}#members"
    kind = "ablations" if rows["ablation"].iloc[0] else "methods"
    return cell.source.link(rows["experiment"].iloc[0], kind)


def _add_scores(
    table: Table, title: str, lines: list[Line], cells: list[Cell], metric: str
) -> None:
    if all(cell.rows[metric].isna().all() for cell in cells):
        return
    column, scored = len(table.header), {}
    table.header.append(title)
    for row, line in enumerate(lines):
        parts = [on(_rows_of(cell, line), metric) for cell in cells]
        if not all(map(len, parts)):
            table.rows[row].append(NOT_RUN)
            continue
        scored[row, column] = ours = pd.concat(map(_as_one_origin, parts, range(len(parts))))
        table.rows[row].append(number(ours["accuracy"].mean()))
        table.links[row, column] = _evidence(cells[0], parts[0])
    table.set_best(ahead := leaders(scored))
    for row, _ in ahead if len(ahead) > 1 and cells[0].breadth[1] > 1 else ():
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
