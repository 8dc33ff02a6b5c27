"""A table as plain text and as Markdown. Users' names stay text in both."""

import re

from cefi.bench.report.render.printed import Printed, PrintedTable
from cefi.bench.report.table import Table
from cefi.bench.report.wording import one_line


def plain_text(table: Table) -> str:
    printed, columns = PrintedTable.of(table), []
    for index, trail in enumerate(printed.trails):
        texts = [printed.header[index].text]
        for row in printed.rows:
            entry = row[index]
            texts.append("" if entry.is_repeat else entry.digits + entry.rest.ljust(trail or 0))
        width, pad = max(map(len, texts)), str.ljust if trail is None else str.rjust
        columns.append([pad(one_line(text), width) for text in texts])
    body = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join([table.title, "", *body, "", *map(str, printed.notes)]) + "\n"


def markdown(table: Table) -> str:
    printed = PrintedTable.of(table)
    header, *rows = [list(map(_entry, row)) for row in (printed.header, *printed.rows)]
    rule = ["---" if trail is None else "---:" for trail in printed.trails]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    caption = f"**{_escaped(table.title.rstrip('.'))}.** {_escaped(table.caption)}"
    notes = [_escaped(str(note)) for note in printed.notes]
    return "\n\n".join([caption, "\n".join(lines), *notes]) + "\n"


def _entry(entry: Printed) -> str:
    if entry.is_repeat:
        return ""
    return f"**{_escaped(entry.text)}**" if entry.is_best else _escaped(entry.text)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*|<>&$~]|\](?=[(\[:])|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line(text))
