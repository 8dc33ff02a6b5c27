"""A table, and its forms as CSV, Markdown and plain text. Names stay text in each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from string import ascii_lowercase

from cefi.bench.report.wording import all_marks, one_line

NOT_RUN = "not run"
NONE_SENT = "none sent"
_BLANKS = ("", NOT_RUN, NONE_SENT)  # in a column of numbers
LONGEST_TRAIL = 20  # letters after a number; more make it a sentence
_NUMBER = re.compile(r"([+-]?\d+(?:\.\d+)?%?)( .*)?")


class Best(str):
    """A cell to set in bold."""


def parts(cell: str) -> tuple[str, str]:
    """A numeric cell's number, and what follows it, such as its deviation or its unit."""
    found = _NUMBER.fullmatch(cell)
    return (found[1], found[2] or "") if found else ("", cell)


@dataclass
class Table:
    """`slug` names the files. Marks become lettered notes under the table.

    On a page, `links` gives some cells, by their row and column, a link to their evidence.
    """

    slug: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    letters: dict[str, str] = field(default_factory=dict)
    links: dict[tuple[int, int], str] = field(default_factory=dict)

    def marked(self, text: str, marks: Iterable[str]) -> str:
        """`text`, with the letter of the note that lists `marks`, if there are any."""
        if not (note := all_marks(marks)):
            return text
        turn, letter = divmod(len(self.letters), len(ascii_lowercase))
        return f"{text} [{self.letters.setdefault(note, ascii_lowercase[letter] * (turn + 1))}]"

    @property
    def notes(self) -> list[str]:
        return [f"[{letter}] {note}" for note, letter in self.letters.items()]

    def set_best(self, leaders: list[tuple[int, int]]) -> None:
        """By their rows and columns. A tie has no best."""
        for row, column in leaders if len(leaders) == 1 else ():
            self.rows[row][column] = Best(self.rows[row][column])

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        self.links = {(r, kept.index(c)): to for (r, c), to in self.links.items() if c in kept}
        self.header, *self.rows = [[row[i] for i in kept] for row in (self.header, *self.rows)]
        return self

    def trails(self) -> list[int | None]:
        """For each column of numbers, the longest text after one. None for the other columns."""
        found: list[int | None] = []
        for index in range(len(self.header)):
            cells = [parts(row[index]) for row in self.rows if row[index] not in _BLANKS]
            is_numeric = (
                index and cells and all(n and len(rest) <= LONGEST_TRAIL for n, rest in cells)
            )
            found.append(max(len(trail) for _, trail in cells) if is_numeric else None)
        return found

    def texts(self) -> list[str]:
        return [self.title, *self.header, *(cell for row in self.rows for cell in row)]

    def csv_rows(self) -> list[list[str]]:
        return self.rows + [[note, *[""] * (len(self.header) - 1)] for note in self.notes]

    def text(self) -> str:
        columns = []
        for title, trail, *cells in zip(self.header, self.trails(), *self.rows, strict=True):
            if trail is not None:
                cells = [number + rest.ljust(trail) for number, rest in map(parts, cells)]
            cells = [one_line(cell) for cell in (title, *cells)]
            width, pad = max(map(len, cells)), str.ljust if trail is None else str.rjust
            columns.append([pad(cell, width) for cell in cells])
        body = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        return "\n".join([self.title, "", *body, "", *self.notes]) + "\n"

    def markdown(self) -> str:
        header, *rows = [[_markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        rule = ["---" if trail is None else "---:" for trail in self.trails()]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        caption = f"**{_markdown(self.title)}.** {_markdown(self.caption)}"
        return "\n\n".join([caption, "\n".join(lines), *map(_markdown, self.notes)]) + "\n"


def _markdown(text: str) -> str:
    plain = re.sub(r"[\\`*|<>&$~]|\](?=[(\[:])|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))
    return f"**{plain}**" if isinstance(text, Best) else plain
