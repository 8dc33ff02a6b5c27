"""Advises each real site on whether it should join."""

import pandas as pd

from cefi.bench.report.entries import PAIRED, gain, label
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.render.printed import written
from cefi.bench.report.statistics import Estimate, paired, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, groups
from cefi.methods.catalogue import DEFAULT


def joining(metrics: pd.DataFrame, names: MethodNames) -> Table:
    table = Table(
        "joining",
        "Whether each site should join",
        f"The gains of {names.label(DEFAULT)} over {names.label('solo')}. {PAIRED}",
        ["Site", "Own rows", "All rows", "Advice"],
    )
    cells = list(groups(metrics[(metrics["ablation"] == "") & (metrics["site"] != "")], CELL))
    for key, cell in cells:
        for site, rows in groups(cell, ["site"]):
            ours, alone = select(rows, DEFAULT), select(rows, "solo")
            own, pooled = paired(ours, alone, "own"), paired(ours, alone)
            if own and pooled:
                name = f"{site['site']} ({describe(key)})" if len(cells) > 1 else site["site"]
                table.add(label(name, ours), gain(own), gain(pooled), _advice(own, pooled))
    return table


def lines_for_terminal(metrics: pd.DataFrame, names: MethodNames) -> list[str]:
    """Gives the same advice as sentences, one for each site, under a heading."""
    table = joining(metrics, names)
    if not table.rows:
        return []
    compared = f"{names.label(DEFAULT)} over {names.label('solo')}"
    return [
        f"{table.title}. These are the gains of {compared}.",
        *(
            f"{site}. {advice} Own rows {written(own)}, all rows {written(pooled)}."
            for site, own, pooled, advice in table.rows
        ),
    ]


def _advice(own: Estimate, pooled: Estimate) -> str:
    if own.half_width is None:
        return "One seed cannot tell."
    if own.is_above_zero:
        return "Yes: it gains on its own rows."
    if own.is_below_zero:
        return "No: it loses on its own rows."
    if pooled.is_above_zero:
        return "Yes, if it meets rows like the other sites'."
    return "No gain is shown."
