"""Builds a report's folder: the page, and every table and figure as files of their own."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cefi.bench.report import latex
from cefi.bench.report.choices import Choices, choosing
from cefi.bench.report.contents import Contents, Item, contents_of
from cefi.bench.report.figure import Plot, use_style
from cefi.bench.report.page import FILES, page
from cefi.bench.report.results import load
from cefi.bench.report.table import Table
from cefi.bench.results.records import write_csv
from cefi.core.errors import CefiError
from cefi.core.storage import write_text


def build_report(folders: Sequence[Path], out: Path, choices: Choices | None = None) -> None:
    results, index = load(folders), out / "index.html"
    if index.exists() and b"<title>cefi: " not in index.read_bytes():
        raise CefiError(f"{index} is no report of cefi's, so it is kept. Move it away.")
    use_style()
    choices = replace(choices or Choices(), own_specs=results.own_specs)
    with choosing(choices), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        contents = contents_of(results)
        _write_files(contents, out)
        write_text(out / "index.html", page(results, contents, out))


def _write_files(contents: Contents, out: Path) -> None:
    earlier, items = _listed(out), contents.items
    (out / "figures").mkdir(parents=True, exist_ok=True)
    for item in items:
        _write(item, out)
    for folder, kind in (("tables", Table), ("figures", Plot)):
        slugs = [item.slug for item in items if isinstance(item, kind)]
        write_text(out / folder / "all.tex", latex.document(slugs))
    for stale in earlier - {path for item in items for path in _files(item.slug, out)}:
        stale.unlink(missing_ok=True)
    write_text(out / ".contents", "\n".join(item.slug for item in items))
    shown = [i for i in items if isinstance(i, Table) and i.slug in ("headline", "missing")]
    write_text(out / "headline.txt", "\n".join(table.text() for table in shown))


def _write(item: Item, out: Path) -> None:
    if isinstance(item, Plot):
        item.write(out / "figures")
        write_text(out / "figures" / f"{item.slug}.tex", latex.figure_float(item))
    else:
        write_csv(out / "tables" / f"{item.slug}.csv", item.header, item.csv_rows())
        write_text(out / "tables" / f"{item.slug}.md", item.markdown())
        write_text(out / "tables" / f"{item.slug}.tex", latex.table_float(item))


def _files(stem: str, out: Path) -> list[Path]:
    return [out / folder / f"{stem}.{suffix}" for folder in FILES for suffix in FILES[folder]]


def _listed(out: Path) -> set[Path]:
    """The files of the last report in `out`. Nothing else there is ever removed."""
    contents = out / ".contents"
    stems = contents.read_text().split() if contents.exists() else []
    return {path for stem in stems for path in _files(stem, out)}
