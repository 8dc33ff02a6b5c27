"""Tables and figures as LaTeX floats, which need `booktabs` and `graphicx`."""

import re
from collections.abc import Iterable, Iterator
from math import ceil

from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.printed import Printed, PrintedTable
from cefi.bench.report.table import Table
from cefi.bench.report.wording import one_line

_SIGNS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "λ": r"$\lambda$",
    "α": r"$\alpha$",
    "ε": r"$\epsilon$",
}
# The letters of Latin-1 that pdfLaTeX sets without a font package.
_SETS = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
# Tables are set in 8 pt, and never shrunk. These are the narrowest usual widths, in points.
COLUMN, PAGE = 228, 466
LETTER, PADDING, WIDEST_TEXT = 4.6, 6, 115
WIDEST_NAME = 0.6 * PAGE  # all the columns that name a row, so that there is room for numbers
LINES = 50  # that fit a page, with room for a caption
END = r" \tabularnewline"  # \raggedright redefines the usual one
WIDE_FIGURE = 3.6  # inches


def escaped(text: str) -> str:
    return "".join(
        _SIGNS.get(c) or (c if _SETS.match(c) else f"(U+{ord(c):04X})") for c in one_line(text)
    )


def _entry(entry: Printed, trail: int | None) -> str:
    """Sets one entry. A number and its trail have a column each, so that the numbers line up."""
    if trail is None:
        return rf"\raggedright {_breakable(entry.text)}"
    if not entry.digits:
        return rf"\multicolumn{{{2 if trail else 1}}}{{c}}{{{escaped(entry.rest)}}}"
    digits = escaped(entry.digits.replace("-", "−"))
    if entry.is_best:
        digits = rf"\textbf{{{digits}}}"
    return f"{digits} & {escaped(entry.rest).replace(' ', '~', 1)}" if trail else digits


def _breakable(text: str) -> str:
    return re.sub(r"\\_|[=/]", r"\g<0>\\allowbreak{}", escaped(text))


def _widths(table: PrintedTable, naming: int) -> list[float]:
    """Estimates each column's width. A title may wrap between its words, and so may a long text."""
    widths = []
    for column, trail in enumerate(table.trails):
        entries = [row[column] for row in table.rows]
        body = LETTER * max(len(entry.text) for entry in entries)
        if trail is None:
            body = min(body, WIDEST_TEXT, WIDEST_NAME / naming if column < naming else PAGE)
        else:
            body = max(body, LETTER * (max(len(entry.digits) for entry in entries) + trail))
        word = 1.2 * LETTER * max(map(len, table.header[column].text.split()), default=0)
        widths.append(max(body, min(word, WIDEST_TEXT)) + 4)
    return widths


def _groups(widths: list[float], naming: int) -> list[list[int]]:
    """Finds columns that fit a page together. Each group starts with those that name a row."""
    groups = [list(range(naming))]
    for column in range(naming, len(widths)):
        is_full = sum(widths[k] + PADDING for k in [*groups[-1], column]) > PAGE
        if is_full and len(groups[-1]) > naming:
            groups.append(list(range(naming)))
        groups[-1].append(column)
    return groups


def _pages(table: PrintedTable, widths: dict[int, float]) -> Iterator[list[list[Printed]]]:
    """Finds rows that fit a page together, with the notes that they need."""
    rows, lines = list[list[Printed]](), 0
    for row in table.rows:
        shown = [k for k in widths if not row[k].is_repeat]
        height = max(ceil(LETTER * len(row[k].text) / widths[k]) for k in shown)
        notes = _notes(table, [*rows, row], list(widths))
        noted = sum(1 + int(LETTER * len(note) / sum(widths.values())) for note in notes)
        if rows and lines + height + min(noted, LINES // 2) > LINES:
            yield rows
            rows, lines = [], 0
        rows.append(row)
        lines += height
    yield rows


def _notes(table: PrintedTable, rows: list[list[Printed]], columns: list[int]) -> list[str]:
    letters = {
        letter for row in (table.header, *rows) for k in columns for letter in row[k].letters
    }
    return [str(note) for note in table.notes if not note.letter or note.letter in letters]


def _tabular(table: PrintedTable, rows: list[list[Printed]], widths: dict[int, float]) -> list[str]:
    layout, titles = "", []
    for column, width in widths.items():
        trail, box = table.trails[column], f"{{{width:.0f}pt}}"
        layout += f"p{box}" if trail is None else "r@{}l" if trail else "r"
        align = r"\raggedright" if trail is None else r"\centering"
        title = rf"\parbox[b]{box}{{{align} {_breakable(table.header[column].text)}}}"
        titles.append(rf"\multicolumn{{{2 if trail else 1}}}{{c}}{{{title}}}")
    lines = [
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule",
        " & ".join(titles) + r" \\",
        r"\midrule",
    ]
    for place, row in enumerate(rows):
        texts = [
            "" if place and row[k].is_repeat else _entry(row[k], table.trails[k]) for k in widths
        ]
        lines.append(" & ".join(texts) + END)
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def table_float(table: Table) -> str:
    """Sets a table. A wide one spans both columns, and a wider or a long one is set as several."""
    printed, lines = PrintedTable.of(table), list[str]()
    every_width, title = _widths(printed, table.naming), table.title.rstrip(".")
    caption = table.style.latex_caption or escaped(f"{title}. {table.caption}".strip())
    for columns in _groups(every_width, table.naming):
        widths = {column: every_width[column] for column in columns}
        kind = "table*" if sum(widths.values()) + PADDING * len(widths) > COLUMN else "table"
        for rows in _pages(printed, widths):
            heading = [rf"\caption{{{caption}}}", rf"\label{{tab:{table.slug}}}"]
            if lines:
                heading = [rf"\caption{{{escaped(title)}, continued.}}"]
            notes = _notes(printed, rows, columns)
            lines += [
                rf"\begin{{{kind}}}[tp]\centering",
                *heading,
                rf"\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{PADDING // 2}pt}}",
                *_tabular(printed, rows, widths),
                r"\par\smallskip",
                *(rf"\par{{\raggedright {_breakable(note)}\par}}" for note in notes),
                rf"\end{{{kind}}}",
            ]
    return "\n".join(lines) + "\n"


def figure_float(plot: Plot) -> str:
    kind = "figure*" if plot.figure.get_figwidth() > WIDE_FIGURE else "figure"
    lines = [
        rf"\begin{{{kind}}}[tp]\centering",
        *(_FITTED, rf"\includegraphics{{{plot.slug}.pdf}}}}"),
        rf"\caption{{{escaped(plot.whole_caption)}}}",
        rf"\label{{fig:{plot.slug}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def document(slugs: Iterable[str]) -> str:
    """Makes a two-column article of the floats that have these names."""
    inputs = [rf"\input{{{slug}.tex}}\clearpage" for slug in slugs]
    preamble = [r"\documentclass[twocolumn]{article}", r"\usepackage[margin=2cm]{geometry}"]
    preamble.append(r"\usepackage{booktabs,graphicx}")
    return "\n".join([*preamble, r"\begin{document}", *inputs, r"\end{document}"]) + "\n"
