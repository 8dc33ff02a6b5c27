"""What a run prints when it ends: one short table, which fits a terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from cefi.bench.report.choices import METRICS, Choices
from cefi.bench.report.entries import mean, spread
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.render.printed import written
from cefi.bench.report.render.text import plain_text
from cefi.bench.report.statistics import select
from cefi.bench.report.table import Absent, Table
from cefi.bench.report.views import joining
from cefi.bench.report.views.summary import missing
from cefi.bench.report.views.trials import trials
from cefi.bench.report.wording import counted, one_line
from cefi.bench.results.reader import Results, joined_cells

WIDTH, MOST_CELLS, LEAST_SHARE = 80, 3, 0.75


def summary(results: Results, choices: Choices, names: MethodNames) -> str:
    """Sums a run up by its scores, or by its best trials, and lists what is missing."""
    lines = _best_trials(results, names) if results.is_tuning else _scores(results, choices, names)
    gaps = missing(results, names)
    return "\n".join([*lines, "", *([plain_text(gaps)] if gaps.rows else [])])


def _best_trials(results: Results, names: MethodNames) -> list[str]:
    best = trials(results.metrics, names)[0]
    sentence = "{}: {} trials. As it is {}, and at best {}: {}"
    return [best.title, "", *_wrapped(sentence.format(*map(written, row)) for row in best.rows)]


def _scores(results: Results, choices: Choices, names: MethodNames) -> list[str]:
    """Shows the first cell's methods, in that cell and in the next few that ran most of them."""
    metrics, metric = results.metrics, choices.metric
    cells = joined_cells(metrics[(metrics["ablation"] == "") & metrics[metric].notna()])
    methods = list(cells[0][1]["method"].unique()) if cells else []
    alike = [c for c in cells if len({*c[1]["method"]} & {*methods}) >= LEAST_SHARE * len(methods)]
    shown = alike[:MOST_CELLS]
    table = Table(
        "summary",
        f"{METRICS[metric]}, as the mean over origins and seeds",
        "",
        ["Method", *(f"({place})" for place, _ in enumerate(shown, 1))],
        style=replace(choices.style, latex_caption=None),
    )
    for method in methods:
        scores = (spread(select(rows, method), "seed", metric) for _, rows in shown)
        table.add(names.label(method), *(score or Absent.NOT_RUN for score in scores))
    guesses = [mean(rows, "guess_accuracy") for _, rows in shown]
    if metric == "accuracy" and any(guesses):
        table.add("Guessing the commonest class", *guesses)
    notes, of_methods = [], defaultdict(list)
    for place, (key, rows) in enumerate(shown, 1):
        note = f"({place}) {choices.cell_name(key)}, {counted(rows['seed'].nunique(), 'seed')}"
        marks = Marks.of_cell(rows)
        notes.append(f"{note}. Marks: {'; '.join(marks.words())}" if marks.departures else note)
        for method in methods:
            of_methods[method].append(Marks.of(select(rows, method)).beyond(marks))
    for method, parts in of_methods.items():
        if words := Marks.joined(parts).words():
            notes.append(f"{names.label(method)}: {'; '.join(words)}")
    if len(cells) > len(shown):
        notes.append(f"The report has {counted(len(cells) - len(shown), 'more cell')}.")
    advice = joining.lines_for_terminal(results, names) if len(cells) == 1 else []
    if advice:
        notes += ["", *advice]
    return [plain_text(table).rstrip(), "", *_wrapped(notes)]


def _wrapped(sentences: Iterable[str]) -> list[str]:
    return [textwrap.fill(one_line(text), WIDTH, subsequent_indent="    ") for text in sentences]
