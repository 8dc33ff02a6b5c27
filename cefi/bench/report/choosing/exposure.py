"""What the methods give away, and the default above all, by the attacks that were run on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from cefi.bench.report.choosing.situations import Cell, Line
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.render.outline import Paragraph
from cefi.bench.report.source import Source
from cefi.bench.report.table import Absent, Entry, Number, Table, Text, Unit
from cefi.bench.report.views import leaks
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, groups
from cefi.methods.catalogue import DEFAULT


@dataclass(frozen=True)
class Leak:
    """One thing that an attacker may gain.

    Attributes:
        goal, metric: as `privacy.csv` has them.
        kind: the slug of an experiment's table that has the attacks.
        nothing: the word for the score of one who received no message.
    """

    title: str
    goal: str
    metric: str
    kind: str
    nothing: str
    meaning: str


QUERIES = Leak(
    *("Queries rebuilt", "reconstruction", "variance_recovered", "leaks", "chance"),
    "the share of the queries' variance that a peer's best attack recovers",
)
RECORDS = Leak(
    *("Records found", "membership", "tpr_at_1%", "membership", "chance"),
    "the share of a member's training records that the best attack identifies as such, while it "
    "wrongly accuses 1% of others",
)
COPIES = Leak(
    *("Classifier copied", "extraction", "agreement", "extraction", "unaided"),
    "how often a peer's copy agrees with a member's own model, beside how often the peer's "
    "unaided answer does",
)
LEAKS = (QUERIES, RECORDS, COPIES)


def _undefended(source: Source, leak: Leak) -> pd.DataFrame:
    """Picks the attacks on messages as they are usually sent, and on records as they are."""
    rows = source.results.privacy
    is_kept = (rows["goal"] == leak.goal) & (rows["metric"] == leak.metric)
    is_kept &= (rows["defence"] == "none") & ~rows["attack"].isin(leaks.REFERENCES)
    return rows[is_kept & ~rows["marks"].str.contains("privacy.epsilon|attack.planted|auto.noise")]


def attacked_cells(sources: Sequence[Source]) -> dict[Leak, Cell]:
    """Finds for each kind of leak the cell in which the most methods were attacked."""
    found = {}
    for leak in LEAKS:
        cells = []
        for source in sources:
            rows = _undefended(source, leak)
            # Several experiments may attack one cell, each with some of the methods.
            across = [column for column in CELL if column != "experiment"]
            cells += [Cell(source, *one) for one in groups(rows[rows["variant"] == ""], across)]
        if cells:
            found[leak] = max(cells, key=lambda cell: cell.breadth)
    return found


def _best_attack(leak: Leak, source: Source, rows: pd.DataFrame) -> tuple[str, Number]:
    """Finds the attack that does best on one method, once it has seen every answer."""
    rows = rows[~(rows["answers"] < rows["answers"].max())]
    _, best = max(groups(rows, ["experiment", "attack"]), key=lambda one: one[1]["value"].mean())
    first, chance = best.iloc[0], Number(best["baseline"].mean(), Unit.SHARE)
    return first["attack"], Number(
        max(best["value"].mean(), 0),
        Unit.SHARE,
        bounds=(best["low"].mean(), best["high"].mean()) if best["low"].notna().all() else None,
        beside=(leak.nothing, chance) if chance.value else None,
        marks=Marks.of(best),
        link=source.link(first["experiment"], leak.kind, leaks.anchor(first.to_dict())),
    )


def leak_of(leak: Leak, cell: Cell, line: Line, names: MethodNames) -> Entry:
    """Gives one line's entry in a table for choosing a method."""
    spec = names.spec(line.method)
    if line.is_alone or not spec.cooperates or (leak is QUERIES and not spec.sends_queries):
        return Absent.NONE_SENT
    rows = cell.rows[cell.rows["method"] == line.method]
    if rows.empty:
        return Absent.NOT_RUN
    _, found = _best_attack(leak, cell.source, rows)
    return replace(found, bounds=None, marks=found.marks.beyond(cell.marks))


class Attacked(NamedTuple):
    """A set-up in which the default or a variant of it was attacked, and the best attack there."""

    where: str
    variant: str
    attack: str
    share: Number


def _on_the_default(leak: Leak, sources: Sequence[Source]) -> list[Attacked]:
    found = []
    for source in sources:
        rows = _undefended(source, leak)
        for key, part in groups(rows[rows["method"] == DEFAULT], [*CELL, "ablation"]):
            title = source.results.titles[key["experiment"]] or key["experiment"]
            where = f"{title} ({describe(key)})"
            found.append(Attacked(where, key["ablation"], *_best_attack(leak, source, part)))
    return found


def default_leaks(sources: Sequence[Source], names: MethodNames) -> Table:
    table = Table(
        "default-leaks",
        f"The attacks on the default, {names.label(DEFAULT)}",
        " ".join(f"{leak.title} is {leak.meaning}." for leak in (RECORDS, COPIES))
        + f" A range is a 95% interval over records. {leaks.LIRA}",
        ["Experiment", "Leak", "Best attack", "Share", "Variant"],
        naming=2,
    )
    for leak in (RECORDS, COPIES):
        for one in _on_the_default(leak, sources):
            attack, variant = leaks.attack_name(one.attack), one.variant.replace("_", " ")
            table.add(one.where, leak.title, attack, one.share, variant)
    return table.without_empty_columns()


def what_the_default_gives_away(sources: Sequence[Source], names: MethodNames) -> list[Paragraph]:
    """Says in plain words what the worst attack of each kind got, if the default was attacked."""
    spec, parts = names.spec(DEFAULT), list[str | Text | Number]()
    if found := _worst(RECORDS, sources):
        parts += [
            " At worst, a test of whether a member holds a given record recognised ",
            *(found[0], " of its records, where blind guessing would get ", found[1], "."),
        ]
    if found := _worst(COPIES, sources):
        verb = "can" if found[0].value > found[1].value else "could not"
        parts += [
            f" A peer {verb} copy a member's classifier: the copy agrees with it on ",
            *(found[0], " of queries, against ", found[1], " without the member's message."),
        ]
    if not parts:
        return []
    queries = "" if spec.sends_queries else " It sends nothing for a query."
    sends = f"In a fit, a member sends its {spec.sends.replace('; ', ' and ')}.{queries}"
    more = Text("Each attack.", link="#default-leaks")
    parts = [sends, *parts, " Other attacks may do better. ", more]
    return [Paragraph(parts, "What the default gives away.")]


def _worst(leak: Leak, sources: Sequence[Source]) -> tuple[Number, Number] | None:
    """Finds the attack that gains most over receiving nothing, and gives both scores.

    A variant, such as one without the noise, is not what the default gives away.
    """
    pairs = [
        (replace(share, bounds=None, beside=None), share.beside[1])
        for _, variant, _, share in _on_the_default(leak, sources)
        if share.beside and not variant
    ]
    return max(pairs, key=lambda pair: pair[0].value - pair[1].value, default=None)
