"""The report as one page, with its figures, style and script inside it."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from cefi.bench.report.choices import chosen
from cefi.bench.report.contents import Contents
from cefi.bench.report.figure import Plot
from cefi.bench.report.results import Results
from cefi.bench.report.table import Best, Table, parts
from cefi.bench.report.verdicts import HELD, NOT_HELD
from cefi.bench.report.wording import name

FILES = {"tables": ("csv", "md", "tex"), "figures": ("pdf", "png", "tex")}
LONG_TEXT = 22  # letters; a longer cell may wrap


def _rows(table: Table) -> Iterator[list[dict[str, Any]]]:
    """A blank first cell stands for the one above it, which a sorted row has to show."""
    above, trails = "", table.trails()
    for row in table.rows:
        above, cells = row[0] or above, []
        for index, (text, trail) in enumerate(zip([above, *row[1:]], trails, strict=True)):
            kinds = {
                "again": not index and not row[0],
                "long": trail is None and len(text) >= LONG_TEXT,
                "number": trail is not None,
                "best": isinstance(text, Best),
                "held": text.startswith(f"{HELD} ("),
                "failed": text.startswith(f"{NOT_HELD} ("),
            }
            text, rest = (text, "") if trail is None else parts(text)
            kind = " ".join(kind for kind, applies in kinds.items() if applies)
            cells.append({"text": text, "rest": rest, "trail": trail, "kind": kind})
        yield cells


def page(results: Results, contents: Contents, out: Path) -> str:
    def embedded(plot: Plot) -> str:
        return b64encode((out / "figures" / f"{plot.slug}.png").read_bytes()).decode()

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("template"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    runs = results.environments
    return environment.get_template("page.html").render(
        results=results,
        contents=contents,
        shown=[name(method) for method in chosen().methods],
        files=FILES,
        rows=_rows,
        embedded=embedded,
        name=name,
        commits=sorted({run["commit"] or "unknown" for run in runs}),
        versions=sorted({f"{k} {v}" for run in runs for k, v in run["versions"].items()}),
        hardware=sorted({run["hardware"]["gpu"] or run["hardware"]["cpu"] for run in runs}),
    )
