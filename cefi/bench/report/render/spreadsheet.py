"""A table as CSV that pandas and spreadsheets read as numbers.

Each row has its whole name. An interval, a deviation and the like have columns of their own, such
as `Accuracy (sd)`. Bytes are in bytes, and shares are fractions.
"""

from pathlib import Path

from cefi.bench.report.marks import Marks
from cefi.bench.report.table import Absent, Entry, Number, Table, Text
from cefi.bench.results.records import write_csv

Fields = dict[str, float | str]  # by what follows the column's title, or "" for the entry itself


def write_spreadsheet(table: Table, path: Path) -> None:
    header: list[str] = []
    rows: list[list[float | str | None]] = [[] for _ in table.rows]
    for column, title in enumerate(table.header):
        of_column = title.marks if isinstance(title, Text) else Marks()
        fields = [_fields(row[column], of_column) for row in table.rows]
        for key in dict.fromkeys(["", *(key for own in fields for key in own)]):
            header.append(f"{title} ({key})" if key else str(title))
            for row, own in zip(rows, fields, strict=True):
                row.append(own.get(key))
    write_csv(path, header, rows)


def _fields(entry: Entry, of_column: Marks) -> Fields:
    if isinstance(entry, Absent):
        return {"note": entry.value}
    if not isinstance(entry, Number | Text):
        return {"": entry or ""}
    fields: Fields = _of_number(entry) if isinstance(entry, Number) else {"": entry.text}
    marks = Marks.joined([of_column, entry.marks])
    about = {"marks": "; ".join(marks.words()), "commit": ", ".join(filter(None, marks.commits))}
    return fields | {key: text for key, text in about.items() if text}


def _of_number(entry: Number) -> Fields:
    bounds = entry.bounds
    if entry.half_width is not None:
        bounds = entry.value - entry.half_width, entry.value + entry.half_width
    fields: Fields = {"": entry.value}
    if bounds:
        fields["95% low"], fields["95% high"] = bounds
    if entry.deviation is not None:
        fields["sd"] = entry.deviation
    if entry.out_of is not None:
        fields["out of"] = entry.out_of
    if entry.beside:
        fields[entry.beside[0]] = entry.beside[1].value
    if entry.lead:
        fields["lead"] = entry.lead
    return fields
