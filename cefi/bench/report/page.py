"""The report as one page, with its figures, style and script inside it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from cefi.bench.plan.job import slug
from cefi.bench.report.choices import chosen
from cefi.bench.report.contents import Contents
from cefi.bench.report.figure import Plot
from cefi.bench.report.paper_verdict import NUMBERS
from cefi.bench.report.suites import Source
from cefi.bench.report.table import NONE_SENT, NOT_RUN, Best, Table, parts
from cefi.bench.report.verdicts import HELD, NOT_HELD
from cefi.bench.report.wording import counted, name
from cefi.bench.results.reader import CELL, Results

LONG_TEXT = 22  # letters; a longer cell may wrap


def _rows(table: Table) -> Iterator[list[dict[str, Any]]]:
    """A blank first cell stands for the one above it, which a sorted row has to show."""
    above, trails = "", table.trails()
    for place, row in enumerate(table.rows):
        above, cells = row[0] or above, []
        for index, (text, trail) in enumerate(zip([above, *row[1:]], trails, strict=True)):
            kinds = {
                "again": not index and not row[0],
                "blank": text in (NOT_RUN, NONE_SENT),
                "long": trail is None and len(text) >= LONG_TEXT,
                "number": trail is not None,
                "best": isinstance(text, Best),
                "held": text.startswith(f"{HELD} ("),
                "failed": text.startswith(f"{NOT_HELD} ("),
            }
            text, rest = parts(text) if trail is not None and parts(text)[0] else (text, "")
            kind = " ".join(kind for kind, applies in kinds.items() if applies)
            cells.append({"text": text, "rest": rest, "trail": trail, "kind": kind})
            cells[-1] |= {"link": table.links.get((place, index)), "title": table.header[index]}
        yield cells


def page(
    contents: Contents,
    sources: Sequence[Source],
    out: Path,
    is_front: bool = False,
    has_front: bool = False,
) -> str:
    def embedded(plot: Plot) -> str:
        return b64encode((out / "figures" / f"{plot.slug}.png").read_bytes()).decode()

    def offered(table: Table, suffix: str) -> str:
        """The file itself, so that the page needs none beside it."""
        content = (out / "tables" / f"{table.slug}.{suffix}").read_bytes()
        return "data:text/plain;charset=utf-8," + quote(content, "/,:;=(){}[]+*@!$")

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("template"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html").render(
        contents=contents,
        sources=sources,
        is_front=is_front,
        has_front=has_front,
        has_paper=chosen().has_paper,
        shown=[name(method) for method in chosen().methods],
        covers=_covers,
        provenance=_provenance,
        rows=_rows,
        embedded=embedded,
        offered=offered,
        anchor=lambda title: f"part-{slug(title).lower()}",
        name=name,
    )


def _covers(source: Source) -> str:
    results, metrics = source.results, source.results.metrics
    datasets = ", ".join(map(name, metrics["dataset"].unique()))
    text = f"It has {counted(len(metrics[CELL].drop_duplicates()), 'cell')} of {datasets}"
    text += ", with attacks on what the methods send." if len(results.privacy) else "."
    whole = [one for one in source.compared if one.votes]
    if tables := ", ".join(dict.fromkeys(one.theirs.table for one in whole)):
        text += f" On whole data, it ran {len(whole)} of the paper's {NUMBERS} numbers, "
        text += f"from Table {tables}."
    return text


def _provenance(results: Results) -> dict[str, str]:
    runs = results.environments
    found = {
        "Commits": {run["commit"] or "none recorded" for run in runs},
        "Versions": {f"{k} {v}" for run in runs for k, v in run["versions"].items()},
        "Hardware": {run["hardware"]["gpu"] or run["hardware"]["cpu"] for run in runs},
    }
    return {key: ", ".join(sorted(values)) for key, values in found.items()}
