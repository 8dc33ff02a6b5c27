"""A table as data: numbers with their intervals and marks. `render` formats it last."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from cefi.bench.report.marks import Marks


class Unit(Enum):
    """What a number measures, which decides how it is written."""

    SCORE = auto()  # 0.812
    GAIN = auto()  # +0.012
    COUNT = auto()  # 12
    BYTES = auto()  # 1.2 KB
    SHARE = auto()  # 3.2%
    CHANGE = auto()  # +3.2%


class Absent(Enum):
    """Why a column of numbers has none in some row."""

    NOT_RUN = "not run"
    NONE_SENT = "none sent"


@dataclass(frozen=True)
class Number:
    """A result in a table.

    Attributes:
        digits: after the point, where the usual ones of its unit will not do.
        half_width: of its 95% interval.
        deviation: its standard deviation.
        bounds: the ends of a 95% interval that is not symmetric.
        out_of: for a count, that of the whole.
        beside: a number to read it against, with the word for that, such as "chance".
        lead: whether it leads its rivals outside the interval, or is tied for the lead.
        link: where a page has its evidence.
    """

    value: float
    unit: Unit = Unit.SCORE
    digits: int | None = None
    half_width: float | None = None
    deviation: float | None = None
    bounds: tuple[float, float] | None = None
    out_of: int | None = None
    beside: "tuple[str, Number] | None" = None
    lead: Literal["best", "tied"] | None = None
    marks: Marks = field(default_factory=Marks)
    link: str = ""


@dataclass(frozen=True)
class Text:
    """Words with marks, a link or a tone. The marks of a row's or a column's name cover it all."""

    text: str
    marks: Marks = field(default_factory=Marks)
    link: str = ""
    tone: Literal["good", "bad"] | None = None

    def __str__(self) -> str:
        return self.text


Entry = Number | Text | Absent | str | None
Place = tuple[int, int]  # a row and a column


@dataclass(frozen=True)
class Style:
    """How a table is written.

    Attributes:
        digits: of scores and gains, after the point. By default three, or one in per cents.
        in_per_cent: whether scores and gains are multiplied by 100.
        has_one_note: whether all marks are gathered into one line, in place of lettered notes.
        latex_caption: raw LaTeX, to stand in place of the title and the caption.
    """

    digits: int | None = None
    in_per_cent: bool = False
    has_one_note: bool = False
    latex_caption: str | None = None


@dataclass
class Table:
    """Rows of entries under a header.

    Attributes:
        slug: the name of its files.
        naming: how many of the first columns it takes to name a row.
        anchors: the rows to which a page can link, by name.
    """

    slug: str
    title: str
    caption: str
    header: Sequence[str | Text]
    rows: list[list[Entry]] = field(default_factory=list)
    naming: int = 1
    anchors: dict[str, int] = field(default_factory=dict)
    style: Style = field(default_factory=Style)

    @property
    def titles(self) -> list[str]:
        return [str(title) for title in self.header]

    def add(self, *entries: Entry, anchor: str = "") -> None:
        """Appends a row. Of several rows with one anchor, the first keeps it."""
        if anchor:
            self.anchors.setdefault(anchor, len(self.rows))
        self.rows.append(list(entries))

    def set_leaders(self, places: Sequence[Place], shows_ties: bool = False) -> None:
        """Flags a lone leader as the best. Several are tied."""
        if len(places) > 1 and not shows_ties:
            return
        for row, column in places:
            entry = self.rows[row][column]
            if isinstance(entry, Number):
                self.rows[row][column] = replace(entry, lead="tied" if len(places) > 1 else "best")

    def without_empty_columns(self) -> "Table":
        kept = [k for k in range(len(self.header)) if any(row[k] for row in self.rows)]
        return replace(
            self,
            header=[self.header[k] for k in kept],
            rows=[[row[k] for k in kept] for row in self.rows],
            naming=sum(k < self.naming for k in kept),
        )

    def texts(self) -> list[str]:
        """Lists its title and all the words in it."""
        words = [str(entry) for row in self.rows for entry in row if isinstance(entry, Text | str)]
        return [self.title, *self.titles, *words]


def row_id(table_slug: str, anchor: str) -> str:
    """Gives the id, on a page, of the row that has this anchor."""
    return f"{table_slug}--{anchor}"
