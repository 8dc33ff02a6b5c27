"""What a page holds, in its order, before it is formatted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cefi.bench.report.render.figure import Plot
from cefi.bench.report.table import Number, Table, Text


@dataclass(frozen=True)
class Paragraph:
    """Running text. Its words and numbers may have links, as in a table.

    Attributes:
        lead: its first words, which are set in bold.
        kind: its class in the page's style sheet.
    """

    parts: Sequence[str | Text | Number]
    lead: str = ""
    kind: str = ""


Item = Table | Plot  # each has files of its own


@dataclass
class Section:
    """Items that are folded away under a title."""

    slug: str
    title: str
    items: list[Item] = field(default_factory=list)


@dataclass
class Part:
    """What stands open under a heading, and then what is folded."""

    title: str
    shown: Sequence[Item | Paragraph] = ()
    folded: Sequence[Section] = ()


@dataclass
class Outline:
    """A page: its `name` in the browser's tab, its heading, its opening words and its parts."""

    name: str
    heading: str
    opening: list[Paragraph]
    parts: list[Part]

    @property
    def items(self) -> list[Item]:
        found: list[Item] = []
        for part in self.parts:
            found += [item for item in part.shown if not isinstance(item, Paragraph)]
            found += [item for section in part.folded for item in section.items]
        return found


def filled(items: Iterable[Item]) -> list[Item]:
    """Leaves out the tables that have no rows."""
    return [item for item in items if isinstance(item, Plot) or item.rows]


def folded_alone(items: Iterable[Item]) -> list[Section]:
    """Folds each item under its own title."""
    return [Section(f"all-{item.slug}", item.title, [item]) for item in filled(items)]
