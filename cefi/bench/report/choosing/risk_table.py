"""Real sites by AUC and by log loss, which judge a method's risks where a class is rare."""

from collections.abc import Sequence

from cefi.bench.report.choosing.method_table import LEADS, mean_of, own_marks
from cefi.bench.report.choosing.situations import SOLO, Line, Situation
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.statistics import leaders
from cefi.bench.report.table import Entry, Number, Table, Text, Unit

# The columns of the results, by measure and by the rows that are scored.
MEASURES = {
    "AUC": {"own": "site_auc", "all": "auc"},
    "Log loss": {"own": "site_log_loss", "all": "log_loss"},
}
GUESSES = {"site_log_loss": "site_guess_log_loss", "log_loss": "guess_log_loss"}


def risk_table(lines: Sequence[Line], places: Sequence[Situation], names: MethodNames) -> Table:
    """Makes a row for each measure and line. It has no rows unless a place is of real sites."""
    real = [place for place in places if place.is_real]
    scored = [(place, side) for place in real for side in ("own", "all")]
    table = Table(
        "risks",
        "Real sites, by AUC and by log loss",
        "Where a class is rare, these say more than accuracy. AUC is the area under the ROC "
        "curve, which is 0.5 for a guess and 1 at best. Of log loss, less is better, and guessing "
        "gives each class its share as its risk. Own is at the origin's site, and all is on "
        f"everybody's test rows. {LEADS} An interval of the AUC is over seeds alone.",
        ["Measure", "Method", *(Text(f"{one.name}: {side}", one.marks()) for one, side in scored)],
        naming=2,
    )
    for measure, columns in MEASURES.items():
        shown = [(place, columns[side]) for place, side in scored]
        if not any(place.has(column) for place, column in shown):
            continue
        first = len(table.rows)
        for line in lines:
            scores = (
                mean_of(place, line, column, Unit.SCORE) if place.has(column) else None
                for place, column in shown
            )
            table.add(measure, Text(line.label(names), own_marks(line, real)), *scores)
        for at, (place, column) in enumerate(shown, table.naming):
            found = {(row, at): place.scores(line, column) for row, line in enumerate(lines, first)}
            ahead = leaders({entry: scores for entry, scores in found.items() if scores}, column)
            table.set_leaders(ahead, shows_ties=place.cells[0].seeds > 1)
        guesses = [_guess(place, column) for place, column in shown]
        if any(guesses):
            table.add(measure, "Guessing", *guesses)
    return table.without_empty_columns()


def _guess(place: Situation, column: str) -> Entry:
    value = place.mean(SOLO, GUESSES[column]) if column in GUESSES else None
    return None if value is None else Number(value)
