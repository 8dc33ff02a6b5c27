"""Builds a report's folder: the page, and every table and figure as files of their own."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cefi.bench.report import latex
from cefi.bench.report.choices import Choices, choosing
from cefi.bench.report.contents import Contents, Item, contents_of, front_page, shown_of
from cefi.bench.report.figure import Plot, use_style
from cefi.bench.report.page import page
from cefi.bench.report.suites import Source
from cefi.bench.report.table import Table
from cefi.bench.report.terminal import summary
from cefi.bench.results.reader import Results, load
from cefi.bench.results.records import write_csv
from cefi.core.errors import CefiError
from cefi.core.storage import write_text

FILES = {"tables": ("csv", "md", "tex"), "figures": ("pdf", "png", "tex")}
FRONT = "<title>cefi: all results</title>"
COARSE = " CIFAR-100 stands for its 20 coarse classes, as in the paper."


def build_report(folders: Sequence[Path], out: Path, choices: Choices | None = None) -> None:
    """Beside a site's front page, it links to that, and leaves the verdicts to it."""
    front = out.resolve().parent / "index.html"
    is_in_site = front.is_file() and FRONT.encode() in front.read_bytes()
    _build_suite(load(folders), out, choices or Choices(), is_in_site)


def build_site(folders: Sequence[Path], out: Path) -> None:
    sources = [Source(found := load([f]), f"{found.suites[0]}/index.html") for f in folders]
    if len({source.name for source in sources}) < len(sources):
        raise CefiError("two of these folders are of one suite. Merge them first.")
    _check_is_ours(out)
    for source in sources:
        _build_suite(source.results, out / source.name, Choices(), is_in_site=True)
    specs = {k: spec for source in sources for k, spec in source.results.own_specs.items()}
    with _drawing(Choices(own_specs=specs)):
        _write_page(front_page(sources), sources, out, is_front=True)


def _build_suite(results: Results, out: Path, choices: Choices, is_in_site: bool) -> None:
    _check_is_ours(out)
    with _drawing(replace(choices, own_specs=results.own_specs)):
        contents = contents_of(results, is_in_site and not results.is_rehearsal)
        _write_page(contents, [Source(results)], out, has_front=is_in_site)
        write_text(out / "headline.txt", summary(shown_of(results)))


def _check_is_ours(out: Path) -> None:
    if (index := out / "index.html").exists() and b"<title>cefi: " not in index.read_bytes():
        raise CefiError(f"{index} is no report of cefi's, so it is kept. Move it away.")


@contextmanager
def _drawing(choices: Choices) -> Iterator[None]:
    use_style()
    with choosing(choices), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def _write_page(contents: Contents, sources: Sequence[Source], out: Path, **place: bool) -> None:
    earlier, items = _listed(out), contents.items
    is_rehearsal = any(source.results.is_rehearsal for source in sources)
    (out / "figures").mkdir(parents=True, exist_ok=True)
    for item in items:
        item.title = "Rehearsal, on made-up data. " * is_rehearsal + item.title
        item.caption += COARSE * any("CIFAR-100" in text for text in item.texts())
        _write(item, out)
    for folder, kind in (("tables", Table), ("figures", Plot)):
        slugs = [item.slug for item in items if isinstance(item, kind)]
        write_text(out / folder / "all.tex", latex.document(slugs))
    for stale in earlier - {path for item in items for path in _files(item.slug, out)}:
        stale.unlink(missing_ok=True)
    write_text(out / ".contents", "\n".join(item.slug for item in items))
    write_text(out / "index.html", page(contents, sources, out, **place))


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
