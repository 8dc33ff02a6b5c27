"""Turns a table's marks into notes under it, each of which is said once."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase

from cefi.bench.report.marks import Marks
from cefi.bench.report.table import Number, Place, Table, Text
from cefi.bench.report.wording import listed

HEADER = -1  # its row


@dataclass(frozen=True)
class Note:
    """A line under a table. One with a letter is of the entries at `places`."""

    text: str
    letter: str = ""
    places: frozenset[Place] = frozenset()

    def __str__(self) -> str:
        return f"[{self.letter}] {self.text}" if self.letter else self.text


def notes_of(table: Table) -> list[Note]:
    """Says first what holds of the whole table. Other marks that go together share a letter."""
    marked = dict(_marked(table))
    codes = Counter(marks.code() for marks in marked.values() if marks.commits)
    usual_code = codes.most_common(1)[0][0] if len(codes) > 1 else ""
    places_of: dict[str, set[Place]] = defaultdict(set)
    for place, marks in marked.items():
        for phrase in marks.words():
            places_of[phrase].add(place)
        if usual_code and marks.commits and marks.code() != usual_code:
            places_of[f"made by {marks.code()}"].add(place)

    throughout: list[str] = []
    partial: dict[frozenset[Place], list[str]] = defaultdict(list)
    for phrase, places in places_of.items():
        (throughout if _cover_all(places, table) else partial[frozenset(places)]).append(phrase)
    general = [f"Throughout: {'; '.join(throughout)}."] if throughout else []
    if usual_code:
        general.append(f"Unless noted, made by {usual_code}.")

    if table.style.has_one_note:
        general += [f"{_names(at, table)}: {'; '.join(said)}." for at, said in partial.items()]
        partial.clear()
    lettered = [
        Note(f"{'; '.join(phrases)}.", _letter(index), places)
        for index, (places, phrases) in enumerate(partial.items())
    ]
    return [Note(" ".join(general)), *lettered] if general else lettered


def _marked(table: Table) -> Iterator[tuple[Place, Marks]]:
    for row, entries in enumerate([table.header, *table.rows], HEADER):
        for column, entry in enumerate(entries):
            if isinstance(entry, Number | Text):
                yield (row, column), entry.marks


def _cover_all(places: set[Place], table: Table) -> bool:
    """Says whether each number is at one of `places`, or its row's or its column's name is."""
    rows = {row for row, column in places if column < table.naming}
    covered = [
        row in rows or (HEADER, column) in places or (row, column) in places
        for row, entries in enumerate(table.rows)
        for column, entry in enumerate(entries)
        if isinstance(entry, Number)
    ]
    return bool(covered) and all(covered)


def _names(places: frozenset[Place], table: Table) -> str:
    """Names entries by their own words, and numbers by their row and their column."""
    names = []
    for row, column in sorted(places):
        entry = table.header[column] if row == HEADER else table.rows[row][column]
        is_number = isinstance(entry, Number)
        names.append(f"{table.rows[row][0]} at {table.header[column]}" if is_number else str(entry))
    return listed(list(dict.fromkeys(names)))


def _letter(index: int) -> str:
    turn, place = divmod(index, len(ascii_lowercase))
    return ascii_lowercase[place] * (turn + 1)
