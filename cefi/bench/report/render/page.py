"""An outline as one HTML page, with its style, its script and its tables' files inside it."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2

from cefi.bench.plan.job import slug
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.outline import Outline, Paragraph
from cefi.bench.report.render.printed import Printed, PrintedTable, written
from cefi.bench.report.table import Absent, Number, Table, Text, row_id

LONG_TEXT = 22  # letters; a longer entry may wrap
MEDIA_TYPES = {"png": "image/png", "pdf": "application/pdf"}


@dataclass(frozen=True)
class Box:
    """A `td` or a `th`.

    Attributes:
        text: what a link would cover.
        rest: what follows a number, in a span as wide as the column's `trail`.
        value: the number, by which the page's script sorts.
    """

    text: str
    classes: str
    rest: str = ""
    trail: int = 0
    link: str = ""
    value: float | None = None


def page(outline: Outline, folder: Path, embeds_figures: bool) -> str:
    """Formats a page whose files have been written in `folder`.

    With `embeds_figures` it needs no file beside it. Otherwise it links to its figures.
    """

    def figure_file(plot: Plot, suffix: str) -> str:
        path = f"figures/{plot.slug}.{suffix}"
        if not embeds_figures:
            return quote(path)
        content = b64encode((folder / path).read_bytes()).decode()
        return f"data:{MEDIA_TYPES[suffix]};base64,{content}"

    def table_file(table: Table, suffix: str) -> str:
        content = (folder / "tables" / f"{table.slug}.{suffix}").read_bytes()
        return "data:text/plain;charset=utf-8," + quote(content, "/,:;=(){}[]+*@!$")

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("template"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html").render(
        outline=outline,
        is_table=lambda item: isinstance(item, Table),
        is_paragraph=lambda item: isinstance(item, Paragraph),
        printed=PrintedTable.of,
        rows=_rows,
        written=written,
        figure_file=figure_file,
        table_file=table_file,
        anchor=part_id,
    )


def part_id(title: str) -> str:
    return f"part-{slug(title).lower()}"


def _rows(table: Table, printed: PrintedTable) -> Iterator[tuple[str, list[Box]]]:
    """Yields the header and then each row, with its id.

    A row's name takes at most two boxes, which stay in view when the table is scrolled sideways.
    """
    ids = {row: row_id(table.slug, anchor) for anchor, row in table.anchors.items()}
    for place, row in enumerate([printed.header, *printed.rows], -1):
        first, *further = row[: table.naming]
        boxes = [_box(first, None, "name", "again" if first.is_repeat else "")]
        if further:
            boxes.append(Box(", ".join(one.text for one in further if one.text), "name second"))
        for column in range(table.naming, len(row)):
            boxes.append(_box(row[column], printed.trails[column]))
        yield ids.get(place, ""), boxes


def _box(one: Printed, trail: int | None, *classes: str) -> Box:
    entry = one.entry
    if isinstance(entry, Number):
        kind = "number best" if one.is_best else "number"
        return Box(one.digits, kind, one.rest, trail or 0, entry.link, round(entry.value, 6))
    kinds = list(classes)
    if trail is not None:
        kinds.append("number")
    elif len(one.text) >= LONG_TEXT:
        kinds.append("long")
    if isinstance(entry, Absent):
        kinds.append("blank")
    link = ""
    if isinstance(entry, Text):
        kinds.append(entry.tone or "")
        link = entry.link
    return Box(one.text, " ".join(filter(None, kinds)), link=link)
