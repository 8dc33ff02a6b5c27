"""Tables and figures as LaTeX floats, which need `booktabs` and `graphicx`."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from math import ceil

from cefi.bench.report.figure import Plot
from cefi.bench.report.table import Best, Table, parts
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
LINES = 50  # that fit a page, with room for a caption
END = r" \tabularnewline"  # \raggedright redefines the usual one
WIDE_FIGURE = 3.6  # inches


def escaped(text: str) -> str:
    return "".join(
        _SIGNS.get(c) or (c if _SETS.match(c) else f"(U+{ord(c):04X})") for c in one_line(text)
    )


def _cell(cell: str, trail: int | None) -> str:
    """A number and its trail have a column each, so that the numbers line up."""
    if trail is None:
        return rf"\raggedright {_breakable(cell)}"
    number, rest = parts(cell)
    if not number:
        return rf"\multicolumn{{{1 + bool(trail)}}}{{c}}{{{escaped(rest)}}}"
    number = escaped(number.replace("-", "−"))
    number = rf"\textbf{{{number}}}" if isinstance(cell, Best) else number
    return f"{number} & {escaped(rest).replace(' ', '~', 1)}" if trail else number


def _breakable(text: str) -> str:
    return re.sub(r"\\_|[=/]", r"\g<0>\\allowbreak{}", escaped(text))


def _widths(table: Table) -> list[float]:
    """Of each column. A title may wrap between its words, and so may a long text."""
    widths = []
    for index, (title, trail) in enumerate(zip(table.header, table.trails(), strict=True)):
        cells = LETTER * max(len(row[index]) for row in table.rows)
        word = 1.2 * LETTER * max(map(len, title.split()), default=0)
        widths.append(
            max(cells if trail is not None else min(cells, WIDEST_TEXT), min(word, WIDEST_TEXT)) + 4
        )
    return widths


def _groups(table: Table, widths: list[float]) -> list[list[int]]:
    """Columns that fit a page together. Each group starts with those that name a row."""
    naming = list(takewhile(lambda index: table.trails()[index] is None, range(len(widths))))[:2]
    groups = [list(naming)]
    for index in range(len(naming), len(widths)):
        if sum(widths[k] + PADDING for k in [*groups[-1], index]) > PAGE:
            groups.append(list(naming))
        groups[-1].append(index)
    return groups


def _pages(table: Table, columns: list[int], widths: list[float]) -> Iterator[list[list[str]]]:
    rows, lines = list[list[str]](), 0
    room = max(LINES - sum(1 + len(note) // 110 for note in table.notes), LINES // 2)
    for row in table.rows:
        height = max(ceil(LETTER * len(row[k]) / widths[k]) for k in columns)
        if rows and lines + height > room:
            yield rows
            rows, lines = [], 0
        rows.append(row)
        lines += height
    yield rows


def table_float(table: Table) -> str:
    """A wide table spans both columns. A wider or a long one is set as several."""
    trails, widths, lines = table.trails(), _widths(table), list[str]()
    for columns in _groups(table, widths):
        kind = "table*" if sum(widths[k] + PADDING for k in columns) > COLUMN else "table"
        boxes = {k: rf"{{{widths[k]:.0f}pt}}" for k in columns}
        layout = "".join(
            f"p{boxes[k]}" if trails[k] is None else "r@{}l" if trails[k] else "r" for k in columns
        )
        header = " & ".join(
            rf"\multicolumn{{{1 + bool(trails[k])}}}{{c}}{{\parbox[b]{boxes[k]}{{"
            + (r"\raggedright " if trails[k] is None else r"\centering ")
            + f"{_breakable(table.header[k])}}}}}"
            for k in columns
        )
        for rows in _pages(table, columns, widths):
            caption = (
                f"{table.title}, continued."
                if lines
                else f"{table.title.rstrip('.')}. {table.caption}"
            )
            shown = " ".join(
                [
                    table.caption * (not lines),
                    *(r[k] for r in (table.header, *rows) for k in columns),
                ]
            )
            notes = [note for note in table.notes if note.partition(" ")[0] in shown]
            lines += [
                rf"\begin{{{kind}}}[tp]\centering",
                rf"\caption{{{escaped(caption.strip())}}}",
                *([] if lines else [rf"\label{{tab:{table.slug}}}"]),
                rf"\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{PADDING // 2}pt}}",
                *(rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header + r" \\", r"\midrule"),
                *(" & ".join(_cell(row[k], trails[k]) for k in columns) + END for row in rows),
                *(r"\bottomrule", r"\end{tabular}"),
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
    inputs = [rf"\input{{{slug}.tex}}\clearpage" for slug in slugs]
    preamble = [r"\documentclass[twocolumn]{article}", r"\usepackage[margin=2cm]{geometry}"]
    preamble.append(r"\usepackage{booktabs,graphicx}")
    return "\n".join([*preamble, r"\begin{document}", *inputs, r"\end{document}"]) + "\n"
