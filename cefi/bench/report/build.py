"""Builds a report's folder: the page, and every table and figure as files of their own."""

import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from cefi.bench.plan.job import slug
from cefi.bench.report import experiment_plots as plots
from cefi.bench.report import experiment_tables as tables
from cefi.bench.report import leaks, summary_tables
from cefi.bench.report.analyses import ANALYSES
from cefi.bench.report.claims import claims
from cefi.bench.report.defences import trade_offs
from cefi.bench.report.figure import Plot, colours_with, use_style
from cefi.bench.report.results import Results, load
from cefi.bench.report.sweeps import against_number
from cefi.bench.report.table import Table, latex_document
from cefi.bench.report.wording import name
from cefi.core.storage import write_text

Item = Table | Plot


@dataclass
class Section:
    slug: str
    title: str
    items: list[Item]


def build_report(folders: Sequence[Path], out: Path) -> None:
    results = load(folders)
    use_style()
    earlier = _listed(out)
    (out / "figures").mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sections = [_written(section, out) for section in _sections(results)]

    items = [item for section in sections for item in section.items]
    all_tables = [item for item in items if isinstance(item, Table)]
    write_text(out / "tables" / "all.tex", latex_document(all_tables))
    for stale in earlier - {path for item in items for path in _files(item.slug, out)}:
        stale.unlink(missing_ok=True)
    write_text(out / ".contents", "\n".join(item.slug for item in items))

    summary = [table.text() for table in all_tables if table.slug in ("headline", "missing")]
    write_text(out / "headline.txt", "\n".join(summary))
    write_text(out / "index.html", _page(results, sections, out))


def _files(stem: str, out: Path) -> list[Path]:
    kinds = {"tables": ("csv", "md", "tex"), "figures": ("png", "pdf")}
    return [out / kind / f"{stem}.{suffix}" for kind in kinds for suffix in kinds[kind]]


def _listed(out: Path) -> set[Path]:
    """The files of the last report in `out`. Nothing else there is ever removed."""
    contents = out / ".contents"
    stems = contents.read_text().split() if contents.exists() else []
    return {path for stem in stems for path in _files(stem, out)}


def _written(section: Section, out: Path) -> Section:
    section.items = [item for item in section.items if isinstance(item, Plot) or item.rows]
    for item in section.items:
        item.write(out / ("tables" if isinstance(item, Table) else "figures"))
    return section


def _sections(results: Results) -> Iterator[Section]:
    summary: list[Item] = [summary_tables.missing(results), summary_tables.headline(results)]
    yield Section("summary", "Summary", [*summary, summary_tables.differences(results)])
    yield Section("claims", "Claims", [claims(results)])
    taken = {"summary", "claims", "methods"}
    for experiment, title in results.titles.items():
        prefix = slug(experiment) or "experiment"
        while prefix.lower() in taken:
            prefix += "_"
        taken.add(prefix.lower())
        items = _experiment(results, experiment)
        for item in items:
            item.slug = f"{prefix}-{item.slug}"
        yield Section(prefix, title or experiment, items)
    yield Section("methods", "Methods", [summary_tables.sharing(results)])


def _experiment(results: Results, experiment: str) -> list[Item]:
    rows, items = results.of(experiment), list[Item]()
    counts, rounds, privacy = (
        table[table["experiment"] == experiment]
        for table in (results.label_counts, results.rounds, results.privacy)
    )
    colours = colours_with(summary_tables.own_methods(results.metrics))
    if len(rows):
        items += [*plots.bars(rows, colours), *against_number(rows, colours)]
        items += [*tables.rules(rows), *tables.sites(rows), *plots.against_solo(rows, colours)]
        items += [*tables.dirichlet_gains(rows), *plots.ablation_bars(rows, colours)]
        items += [*tables.ablations(rows), *plots.against_rounds(rows, rounds, colours)]
        items += plots.against_bytes(rows, rounds, colours)
        items += [*trade_offs(rows, privacy), *leaks.extraction(privacy, colours)]
    items += [
        *leaks.reconstructions(privacy),
        *leaks.attributes(privacy),
        *leaks.membership(privacy),
    ]
    items += leaks.pictures(results.analysed("attacks", experiment))
    for analysis, present in ANALYSES.items():
        items += present(results.analysed(analysis, experiment))
    if len(rows):
        items += [*tables.costs(rows, results.traffic), *plots.label_counts(counts, rows)]
    return items


def _page(results: Results, sections: list[Section], out: Path) -> str:
    def embedded(plot: Plot) -> str:
        return b64encode((out / "figures" / f"{plot.slug}.png").read_bytes()).decode()

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    runs = results.environments
    return template.render(
        results=results,
        sections=[section for section in sections if section.items],
        embedded=embedded,
        name=name,
        commits=sorted({run["commit"] or "unknown" for run in runs}),
        versions=sorted({f"{k} {v}" for run in runs for k, v in run["versions"].items()}),
        hardware=sorted({run["hardware"]["gpu"] or run["hardware"]["cpu"] for run in runs}),
    )
