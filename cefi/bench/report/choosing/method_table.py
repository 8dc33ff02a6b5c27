"""Tables for choosing a method: what each gains at home and over all, sends, leaks and costs."""

from collections.abc import Mapping, Sequence

from cefi.bench.report.choosing.exposure import LEAKS, Leak, leak_of
from cefi.bench.report.choosing.situations import SIDES, SOLO, Cell, Line, Situation
from cefi.bench.report.entries import FURTHER_METRICS, OWN_AND_ALL, PAIRED, gain
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import ADAPTED, ALONE, MethodNames
from cefi.bench.report.statistics import leaders
from cefi.bench.report.table import Absent, Entry, Number, Table, Text, Unit
from cefi.bench.report.wording import counted, describe, number, rule_name, sites_of
from cefi.methods.catalogue import DEFAULT

BYTES = "A fit's bytes"
LEADS = (
    "Bold is a lead over the others here that lies outside its 95% interval; = marks those that "
    "tie for the lead."
)


def method_table(
    slug: str,
    title: str,
    lines: Sequence[Line],
    situations: Sequence[Situation],
    names: MethodNames,
    costed: Situation | None,
    attacked: Mapping[Leak, Cell] = {},
) -> Table:
    """Makes a table with a row for each line. Each number links to the rows that give it.

    Args:
        situations: each has a column for a member's own rows, and one for everybody's.
        costed: the situation whose mean bytes are shown.
        attacked: for each kind of leak to show, the cell in which it was measured.
    """
    scored = [(one, side) for one in situations for side in SIDES if one.has(SIDES[side])]
    header: list[str | Text] = ["Method"]
    header += [Text(f"{one.name}: {side}", one.marks()) for one, side in scored]
    header += [Text(leak.title, _of_attacks(cell)) for leak, cell in attacked.items()]
    if costed:
        header += [Text(f"{BYTES} ({costed.name.lower()})", costed.marks()), "What leaves a member"]
    table = Table(slug, title, _caption(lines, situations, attacked), header)
    if costed:
        cells = counted(len(costed.cells), "cell")
        table.caption += f" {BYTES} are those of all members together, as the mean of {cells}."
    for line in lines:
        own = own_marks(line, situations)
        row: list[Entry] = [Text(line.label(names), own)]
        row += [mean_of(one, line, SIDES[side], Unit.SCORE) for one, side in scored]
        row += [leak_of(leak, cell, line, names) for leak, cell in attacked.items()]
        if costed:
            row += _costs(costed, line, names)
        table.add(*row)
    for column, (one, side) in enumerate(scored, 1):
        found = {(row, column): one.scores(line, SIDES[side]) for row, line in enumerate(lines)}
        ahead = leaders({place: scores for place, scores in found.items() if scores})
        table.set_leaders(ahead, shows_ties=one.cells[0].seeds > 1)
    return table


def _costs(situation: Situation, line: Line, names: MethodNames) -> list[Entry]:
    """Gives a fit's bytes, and what they hold."""
    if line.is_alone:
        return [Absent.NONE_SENT, "nothing"]
    sends = names.sends(line.method, situation.cells[0].source.results.traffic)
    return [mean_of(situation, line, "training_bytes", Unit.BYTES), sends]


def _of_attacks(cell: Cell) -> Marks:
    return cell.marks.beside_defence()


def own_marks(line: Line, situations: Sequence[Situation]) -> Marks:
    """Finds the marks that a line has beyond those of its cells."""
    ran = [one for one in situations if one.ran(line)]
    return Marks(Marks.joined(one.marks(line).beyond(one.marks()) for one in ran).departures)


def mean_of(situation: Situation, line: Line, column: str, unit: Unit) -> Entry:
    """Gives a line's mean, with a link to its row in the table of evidence."""
    value = situation.mean(line, column)
    if value is None:
        return Absent.NOT_RUN
    code = Marks(commits=situation.marks(line).commits)
    return Number(value, unit, marks=code, link=situation.link(line))


def _caption(
    lines: Sequence[Line], situations: Sequence[Situation], attacked: Mapping[Leak, Cell]
) -> str:
    sentences = [OWN_AND_ALL, LEADS]
    if Line("cefi") in lines:
        sentences.append("CE-FI has its best rule, with hindsight.")
    if Line(DEFAULT, ADAPTED) in lines:
        sentences.append("To adapt, an origin sees the queries without labels.")
    if Line(DEFAULT, ALONE) in lines:
        sentences.append("Without peers, the default has only the origin's own rows to learn from.")
    for one in situations:
        if one.place is None and one.name != sites_of(one.cells[0].key):
            cells = "; ".join(one.cell_names())
            over = f"the mean of {len(one.cells)} cells" if len(one.cells) > 1 else "one cell"
            seeds = counted(one.cells[0].seeds, "seed")
            sentences.append(f"{one.name} is {over}, with {seeds}: {cells}.")
    sentences += filter(None, (_guessing(cell) for one in situations for cell in one.cells))
    for leak in LEAKS:
        if leak in attacked:
            sentences.append(f"{leak.title} is {leak.meaning}, on {describe(attacked[leak].key)}.")
    return " ".join(sentences)


def _guessing(cell: Cell) -> str:
    """Warns of a cell in which a constant answer is as accurate as Solo."""
    if cell.unbeaten_guess is None:
        return ""
    return (
        f"Accuracy says little on {describe(cell.key)}, where always naming the commonest class "
        f"scores {number(cell.unbeaten_guess, digits=2)}."
    )


def evidence(situation: Situation, lines: Sequence[Line], names: MethodNames) -> Table:
    """Lists, for each line, its mean in a situation and then the cells that make it up."""
    solo, parts = names.label("solo"), situation.parts()
    table = Table(
        situation.evidence,
        f"The evidence, cell by cell: {situation.name.lower()}",
        f"{OWN_AND_ALL} {PAIRED} CE-FI has the most accurate of its rules in each cell.",
        [
            *("Method", "Cell", "Rule", "Own", f"Own − {solo}", "All", f"All − {solo}"),
            *(f"AUC − {solo}", *FURTHER_METRICS, BYTES),
        ],
        naming=2,
    )
    whole = [situation] if len(parts) > 1 else []
    of_cells = {one: one.marks() for one in [*whole, *parts]}
    described = dict(zip(parts, situation.cell_names(), strict=True))
    for line in lines:
        for one, of_cell in of_cells.items():
            if not one.ran(line):
                continue
            is_mean = len(one.cells) > 1
            where = f"The mean of {len(parts)} cells" if is_mean else described[one]
            rule = "" if is_mean else rule_name(one.cells[0].rows_of(line)["rule"].iloc[0])
            name = Text(where, Marks.joined([of_cell, one.marks(line)]))
            table.add(line.label(names), name, rule, *_scores(one, line), anchor=one.anchor(line))
    return table.without_empty_columns()


def _scores(situation: Situation, line: Line) -> list[Number | None]:
    def mean(column: str, unit: Unit = Unit.SCORE) -> Number | None:
        value = situation.mean(line, column)
        return None if value is None else Number(value, unit)

    def over_solo(metric: str) -> Number | None:
        return None if line == SOLO else gain(situation.gain(line, metric))

    found = [entry for metric in SIDES.values() for entry in (mean(metric), over_solo(metric))]
    found.append(over_solo("auc"))
    return [*found, *map(mean, FURTHER_METRICS.values()), mean("training_bytes", Unit.BYTES)]
