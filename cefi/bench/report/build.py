"""Builds a report's folder: the page, and every table and figure as files of their own."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cefi.bench.report.choices import Choices
from cefi.bench.report.pages import front_page
from cefi.bench.report.pages.suite_page import suite_page
from cefi.bench.report.render import latex
from cefi.bench.report.render.canvas import Canvas, use_style
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.outline import Item, Outline
from cefi.bench.report.render.page import page
from cefi.bench.report.render.spreadsheet import write_spreadsheet
from cefi.bench.report.render.text import markdown
from cefi.bench.report.source import Source
from cefi.bench.report.table import Table
from cefi.bench.report.views.terminal import summary
from cefi.bench.results import written
from cefi.bench.results.reader import Results, load
from cefi.core.errors import CefiError
from cefi.core.storage import write_text

PAGE, TITLE = "index.html", "<title>cefi: "
COARSE = " CIFAR-100 stands for its 20 coarse classes, as in the paper."
REHEARSAL = "Rehearsal, on made-up data. "


def build_report(folders: Sequence[Path], out: Path, choices: Choices | None = None) -> None:
    """Writes the report of some results folders, with all its tables and figures, to `out`.

    Beside a site's front page, it links to that, and leaves the verdict and the advice to it.
    """
    front = out.resolve().parent / PAGE
    has_front = front.is_file() and f"{TITLE}{front_page.NAME}<".encode() in front.read_bytes()
    _check_is_ours(out)
    _build_suite(load(folders), out, choices or Choices(), has_front, only_needed=False)


def build_site(folders: Sequence[Path], out: Path) -> None:
    """Writes a front page, and for each suite a page of what a reader needs, to `out`."""
    suites = [load([folder]) for folder in folders]
    sources = [Source(results, f"{results.suites[0]}/{PAGE}") for results in suites]
    if len({source.name for source in sources}) < len(sources):
        raise CefiError("two of these folders are of one suite. Merge them first.")
    for folder in (out, *(out / source.name for source in sources)):
        _check_is_ours(folder)
    for source in sources:
        _build_suite(source.results, out / source.name, Choices(), True, only_needed=True)
    with _drawing(), written.draft_beside(out) as draft:
        outline = front_page.front_page(sources, Canvas(Choices().method_names(*suites)))
        _write(outline, draft, any(one.is_rehearsal for one in suites), embeds_figures=False)
        _install(draft, out)


def _build_suite(
    results: Results, out: Path, choices: Choices, has_front: bool, only_needed: bool
) -> None:
    results = choices.of_cells(results)
    canvas = Canvas(choices.method_names(results), choices.width)
    with _drawing():
        outline = suite_page(results, choices, canvas, has_front, only_needed)
        with written.draft_beside(out) as draft:
            _write(outline, draft, results.is_rehearsal, embeds_figures=not only_needed)
            said = summary(choices.of_methods(results), choices, canvas.names)
            write_text(draft / "headline.txt", said)
            _install(draft, out)


def _check_is_ours(out: Path) -> None:
    index = out / PAGE
    if index.exists() and TITLE.encode() not in index.read_bytes():
        raise CefiError(f"{index} is no report of cefi's, so it is kept. Move it away.")


@contextmanager
def _drawing() -> Iterator[None]:
    use_style()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def _write(outline: Outline, folder: Path, is_rehearsal: bool, embeds_figures: bool) -> None:
    for item in outline.items:
        if is_rehearsal:
            item.title = REHEARSAL + item.title
            if isinstance(item, Table):  # a caption of the user's would hide that
                item.style = replace(item.style, latex_caption=None)
        if any("CIFAR-100" in text for text in item.texts()):
            item.caption += COARSE
        _write_item(item, folder)
    for name, kind in (("tables", Table), ("figures", Plot)):
        slugs = [item.slug for item in outline.items if isinstance(item, kind)]
        write_text(folder / name / "all.tex", latex.document(slugs))
    write_text(folder / PAGE, page(outline, folder, embeds_figures))


def _write_item(item: Item, folder: Path) -> None:
    if isinstance(item, Plot):
        item.write(folder / "figures")
        write_text(folder / "figures" / f"{item.slug}.tex", latex.figure_float(item))
    else:
        write_spreadsheet(item, folder / "tables" / f"{item.slug}.csv")
        write_text(folder / "tables" / f"{item.slug}.md", markdown(item))
        write_text(folder / "tables" / f"{item.slug}.tex", latex.table_float(item))


def _install(draft: Path, out: Path) -> None:
    """Puts the new report in place of the last one, and sets aside what is in its way."""
    files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*.*"))
    new = [*(name for name in files if name != PAGE), PAGE]  # the page last, once its files are in
    old = [*written.recorded(out), *_listed_without_digests(out)]
    if foreign := written.not_ours(out, list(dict.fromkeys(new + old)), draft):
        written.tell_of(foreign, out, written.set_aside(out, foreign))
    written.move_in(draft, out, new, outdated=old)
    (out / ".contents").unlink(missing_ok=True)


def _listed_without_digests(out: Path) -> list[str]:
    """Lists the files of a report that an earlier release wrote, lest old numbers stay there."""
    contents = out / ".contents"
    stems = set(contents.read_text().split()) if contents.exists() else set()
    files = [*out.glob("tables/*.*"), *out.glob("figures/*.*")]
    return [path.relative_to(out).as_posix() for path in files if path.stem in stems]
