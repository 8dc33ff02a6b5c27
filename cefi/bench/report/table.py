"""A table, and its forms as CSV, Markdown, LaTeX and plain text. Names stay text in each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_lowercase

from cefi.bench.report.wording import all_marks
from cefi.bench.results.records import write_csv
from cefi.core.storage import write_text

_LATEX = {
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
_LATEX_SETS = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
LONG = 40  # rows; beyond this a table may not fit one page


@dataclass
class Table:
    """`slug` names the files. Marks become lettered notes under the table."""

    slug: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    letters: dict[str, str] = field(default_factory=dict)

    def marked(self, text: str, marks: Iterable[str]) -> str:
        """`text`, with the letter of the note that lists `marks`, if there are any."""
        if not (note := all_marks(marks)):
            return text
        turn, letter = divmod(len(self.letters), len(ascii_lowercase))
        return f"{text} [{self.letters.setdefault(note, ascii_lowercase[letter] * (turn + 1))}]"

    @property
    def notes(self) -> list[str]:
        return [f"[{letter}] {note}" for note, letter in self.letters.items()]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        self.header, *self.rows = [[row[i] for i in kept] for row in (self.header, *self.rows)]
        return self

    def write(self, folder: Path) -> None:
        notes = [[note, *[""] * (len(self.header) - 1)] for note in self.notes]
        write_csv(folder / f"{self.slug}.csv", self.header, self.rows + notes)
        write_text(folder / f"{self.slug}.md", self.markdown())
        write_text(folder / f"{self.slug}.tex", self.latex())

    def text(self) -> str:
        lines = [[_one_line(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in lines]
        return "\n".join([self.title, "", *body, "", *self.notes]) + "\n"

    def markdown(self) -> str:
        header, *rows = [[_markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        caption = f"**{_markdown(self.title)}.** {_markdown(self.caption)}"
        return "\n\n".join([caption, "\n".join(lines), *map(_markdown, self.notes)]) + "\n"

    def latex(self) -> str:
        """Needs `booktabs` and `graphicx`. A long table is set as several."""
        header, *rows = [" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows)]
        lines = []
        for start in range(0, len(rows), LONG):
            caption = "Continued." if start else _latex(self.caption)
            lines += [
                r"\begin{table}[htbp]\centering",
                rf"\caption{{{_latex(self.title)}. {caption}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
                *(r"\toprule", header, r"\midrule", *rows[start : start + LONG], r"\bottomrule"),
                r"\end{tabular}}",
                *(rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes),
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"


def latex_document(tables: Iterable[Table]) -> str:
    inputs = [rf"\input{{{table.slug}.tex}}\clearpage" for table in tables]
    preamble = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}"]
    preamble.append(r"\usepackage{booktabs,graphicx}")
    return "\n".join([*preamble, r"\begin{document}", *inputs, r"\end{document}"]) + "\n"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*|<>&$~]|\](?=[(\[:])|(?<!\w)_|_(?!\w)", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return "".join(
        _LATEX.get(c) or (c if _LATEX_SETS.match(c) else f"(U+{ord(c):04X})")
        for c in _one_line(text)
    )
