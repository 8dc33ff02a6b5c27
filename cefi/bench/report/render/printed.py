"""Formats a table's entries, once for all of plain text, Markdown, LaTeX and HTML."""

from collections import defaultdict
from dataclasses import dataclass

from cefi.bench.report.render.notes import HEADER, Note, notes_of
from cefi.bench.report.table import Absent, Entry, Number, Place, Style, Table, Unit
from cefi.bench.report.wording import in_byte_units, number

USUAL = Style()


@dataclass(frozen=True)
class Printed:
    """An entry as it is read.

    Attributes:
        digits: of a number, which line up with those above them. Empty for words.
        rest: what follows them, or else all the words; and then the letters of its notes.
        is_repeat: whether it names the same group of rows as the entry above it.
    """

    entry: Entry
    digits: str
    rest: str
    letters: tuple[str, ...] = ()
    is_repeat: bool = False

    @property
    def text(self) -> str:
        return self.digits + self.rest

    @property
    def is_best(self) -> bool:
        return isinstance(self.entry, Number) and self.entry.lead == "best"


@dataclass(frozen=True)
class PrintedTable:
    """A formatted table.

    Attributes:
        trails: for each column of numbers, the longest text after one. None for other columns.
    """

    header: list[Printed]
    rows: list[list[Printed]]
    trails: list[int | None]
    notes: list[Note]

    @classmethod
    def of(cls, table: Table) -> "PrintedTable":
        notes = notes_of(table)
        letters: dict[Place, list[str]] = defaultdict(list)
        for note in notes:
            for place in note.places:
                letters[place].append(note.letter)

        def printed(entry: Entry, row: int, column: int) -> Printed:
            digits, rest = _parts(entry, table.style)
            own = tuple(letters[row, column])
            if own:
                rest += f" [{','.join(own)}]"
            is_group = table.naming > 1 and column == 0 and row > 0
            return Printed(entry, digits, rest, own, is_group and entry == table.rows[row - 1][0])

        header, *rows = (
            [printed(entry, row, column) for column, entry in enumerate(entries)]
            for row, entries in enumerate([table.header, *table.rows], HEADER)
        )
        trails = [
            max((len(row[column].rest) for row in rows if row[column].digits), default=None)
            for column in range(len(header))
        ]
        return cls(header, rows, trails, notes)


def written(entry: Entry, style: Style = USUAL) -> str:
    """Formats one entry, for a sentence."""
    return "".join(_parts(entry, style))


def _parts(entry: Entry, style: Style) -> tuple[str, str]:
    if isinstance(entry, Absent):
        return "", entry.value
    if not isinstance(entry, Number):
        return "", str(entry or "")

    def unsigned(value: float) -> str:
        return "".join(_amount(value, entry, style)).removeprefix("+")

    digits, rest = _amount(entry.value, entry, style)
    for spread in (entry.half_width, entry.deviation):
        if spread is not None:
            rest += f" ± {unsigned(spread)}"
    if entry.bounds:
        rest += f" ({unsigned(entry.bounds[0])} to {unsigned(entry.bounds[1])})"
    if entry.out_of is not None:
        rest += f" of {entry.out_of}"
    if entry.beside:
        rest += f" ({entry.beside[0]} {written(entry.beside[1], style)})"
    if entry.lead == "tied":
        rest += " ="
    return digits, rest


def _amount(value: float, like: Number, style: Style) -> tuple[str, str]:
    """Writes a value in the unit of `like`, as its digits and what follows them."""
    if like.unit is Unit.BYTES:
        digits, unit = in_byte_units(value)
        return digits, f" {unit}"
    if like.unit is Unit.COUNT:
        return f"{value:.0f}", ""
    sign = "+" if like.unit in (Unit.GAIN, Unit.CHANGE) else ""
    if like.unit in (Unit.SHARE, Unit.CHANGE):
        return number(100 * value, sign, 1 if like.digits is None else like.digits) + "%", ""
    factor, usual = (100, 1) if style.in_per_cent else (1, 3)
    places = next(given for given in (like.digits, style.digits, usual) if given is not None)
    return number(factor * value, sign, places), ""
