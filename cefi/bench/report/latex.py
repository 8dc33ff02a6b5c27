"""Tables and figures as LaTeX floats, which need `booktabs` and `graphicx`. Names stay text."""

import re
from collections.abc import Iterable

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
    "ε": r"$\epsilon$",
}
# The letters of Latin-1 that pdfLaTeX sets without a font package.
_SETS = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
LONG = 40  # rows; beyond this a table may not fit one page


def escaped(text: str) -> str:
    return "".join(
        _SIGNS.get(c) or (c if _SETS.match(c) else f"(U+{ord(c):04X})") for c in one_line(text)
    )


def _cell(cell: str, trail: int | None) -> str:
    """A number and its trail have a column each, so that the numbers line up."""
    if trail is None:
        return escaped(cell)
    number, rest = parts(cell)
    number = escaped(number.replace("-", "−"))
    number = rf"\textbf{{{number}}}" if isinstance(cell, Best) else number
    return f"{number} & {escaped(rest).replace(' ', '~', 1)}" if trail else number


def table_float(table: Table) -> str:
    """A long table is set as several, of which the first has the label."""
    trails = table.trails()
    layout = "".join("l" if trail is None else "r@{}l" if trail else "r" for trail in trails)
    header = " & ".join(
        rf"\multicolumn{{2}}{{l}}{{{escaped(title)}}}" if trail else escaped(title)
        for title, trail in zip(table.header, trails, strict=True)
    )
    rows = [" & ".join(map(_cell, row, trails)) + r" \\" for row in table.rows]
    lines = []
    for start in range(0, len(rows), LONG):
        caption = "Continued." if start else escaped(table.caption)
        lines += [
            r"\begin{table}[htbp]\centering",
            rf"\caption{{{escaped(table.title)}. {caption}}}",
            *([] if start else [rf"\label{{tab:{table.slug}}}"]),
            *(_FITTED, rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header + r" \\"),
            *(r"\midrule", *rows[start : start + LONG], r"\bottomrule", r"\end{tabular}}"),
            *(rf"\par{{\footnotesize {escaped(note)}}}" for note in table.notes),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def figure_float(plot: Plot) -> str:
    lines = [
        r"\begin{figure}[htbp]\centering",
        *(_FITTED, rf"\includegraphics{{{plot.slug}.pdf}}}}"),
        rf"\caption{{{escaped(plot.whole_caption)}}}",
        rf"\label{{fig:{plot.slug}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def document(slugs: Iterable[str]) -> str:
    inputs = [rf"\input{{{slug}.tex}}\clearpage" for slug in slugs]
    preamble = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}"]
    preamble.append(r"\usepackage{booktabs,graphicx}")
    return "\n".join([*preamble, r"\begin{document}", *inputs, r"\end{document}"]) + "\n"
