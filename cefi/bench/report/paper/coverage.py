"""What ran of each of the paper's tables and figures, and in which suite."""

from collections.abc import Mapping
from typing import Any

from cefi.bench.plan.paper_items import ITEMS, SHARING, PaperItem
from cefi.bench.report.marks import Marks
from cefi.bench.report.paper.comparison import Comparison
from cefi.bench.report.paper.panels import missing_panels
from cefi.bench.report.paper.tables import TABLES
from cefi.bench.report.source import Source
from cefi.bench.report.table import Table, Text
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, Results

Found = list[tuple[Mapping[str, Any], Marks]]  # cells, each with its marks


def coverage(compared: Mapping[Source, list[Comparison]]) -> Table:
    table = Table(
        "coverage",
        "What ran of each of the paper's tables and figures",
        "Missing names the panels that no suite has run on whole data, even with stand-in "
        "encoders. To make one at full size: cefi run paper --only NAME. With plan in place of "
        "run, that says what it takes. Figs. 1 to 3 are diagrams.",
        ["In the paper", "NAME", "Missing", "Suite", "What ran", "Departures"],
    )
    for item in ITEMS:
        named = f"{item.name}: {item.topic}", item.slug
        if item == SHARING:
            table.add(*named, "none", _link(next(iter(compared)), item), "It needs no run.", "none")
            continue
        ran = {source: _behind(item, source.results, own) for source, own in compared.items()}
        everything = [cell for found in ran.values() for cell in found]
        if not everything:
            table.add(*named, "all of it", "", "nothing", "")
        missing = "; ".join(missing_panels(item, everything)) or "none"
        for source, found in ran.items():
            if found:
                table.add(*named, missing, _link(source, item), _models(found), _departures(found))
    return table


def _link(source: Source, item: PaperItem) -> Text:
    return Text(source.name, link=f"{source.page}#paper-{item.slug}")


def _behind(item: PaperItem, results: Results, compared: list[Comparison]) -> Found:
    """Finds a suite's cells that stand for one of the paper's tables or figures."""
    if item in TABLES:
        return [(one.key, one.departures) for one in compared if one.table == item.name]
    if "analyses" in item.keys:
        rows: list[Any] = results.analysed(item.keys["analyses"][0])
    else:
        metrics = results.metrics[results.metrics["method"].isin(item.methods)]
        is_shown = (metrics["ablation"] != "") == ("ablations" in item.kinds)
        rows = metrics.loc[is_shown, [*CELL, "marks"]].drop_duplicates().to_dict("records")
    shown = [row for row in rows if item.stands_for(results.titles, row)]
    return [(row, Marks.parse([row["marks"]])) for row in shown]


def _models(found: Found) -> str:
    """Names the cells by their data sets and models alone."""
    panels = ({k: key[k] for k in CELL if k not in ("partition", "sweep")} for key, _ in found)
    return "; ".join(dict.fromkeys(map(describe, panels)))


def _departures(found: Found) -> str:
    marks = Marks.joined(Marks(("a subset",)) if own.is_toy else own for _, own in found)
    return "; ".join(marks.words()) or "none"
