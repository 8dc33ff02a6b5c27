"""What a run prints when it ends: one short table, which fits a terminal."""

import textwrap
from collections.abc import Iterable

from cefi.bench.report.choices import METRICS, chosen
from cefi.bench.report.members import joining
from cefi.bench.report.statistics import on, over, select
from cefi.bench.report.summary_tables import missing
from cefi.bench.report.table import NOT_RUN, Table
from cefi.bench.report.trials import trials
from cefi.bench.report.wording import all_marks, counted, describe, name, one_line
from cefi.bench.results.reader import Results, joined_cells
from cefi.methods.catalogue import DEFAULT

WIDTH, MOST_CELLS, LEAST_SHARE = 80, 3, 0.75


def summary(results: Results) -> str:
    """The first cell's methods, in that cell and in the next few that ran most of them."""
    asked, gaps = chosen(), missing(results)
    if results.is_tuning:
        best = trials(results.metrics)[0]
        found = ["{}: {} trials. As it is {}, and at best {}: {}".format(*row) for row in best.rows]
        return "\n".join([best.title, "", *_wrapped(found), "", *[gaps.text()] * bool(gaps.rows)])
    metrics = on(results.metrics, asked.metric)
    cells = joined_cells(metrics[metrics["ablation"] == ""])
    methods = list(cells[0][1]["method"].unique()) if cells else []
    alike = [c for c in cells if len({*c[1]["method"]} & {*methods}) >= LEAST_SHARE * len(methods)]
    shown, title = (
        alike[:MOST_CELLS],
        f"{METRICS[asked.metric]}, as the mean over origins and seeds",
    )
    table = Table("summary", title, "", ["Method", *(f"({k})" for k, _ in enumerate(shown, 1))])
    for method in methods:
        scores = (over(select(rows, method), "seed", asked.digits) for _, rows in shown)
        table.rows.append([name(method), *(score or NOT_RUN for score in scores)])
    notes = [
        f"({k}) {describe(key)}, {counted(rows['seed'].nunique(), 'seed')}"
        + f". Marks: {all_marks(rows['marks'])}" * bool(all_marks(rows["marks"]))
        for k, (key, rows) in enumerate(shown, 1)
    ]
    if more := len(cells) - len(shown):
        notes.append(f"The report has {counted(more, 'more cell')}.")
    lines = _wrapped(notes)
    if len(cells) == 1 and (sites := joining(results.metrics.assign(marks=""))).rows:
        lines += ["", f"{sites.title}. These are the gains of {name(DEFAULT)} over {name('solo')}."]
        lines += _wrapped(
            f"{site}. {advice} Own rows {own}, all rows {pooled}."
            for site, own, pooled, advice in sites.rows
        )
    return "\n".join([table.text().rstrip(), "", *lines, "", *[gaps.text()] * bool(gaps.rows)])


def _wrapped(sentences: Iterable[str]) -> list[str]:
    return [textwrap.fill(one_line(text), WIDTH, subsequent_indent="    ") for text in sentences]
