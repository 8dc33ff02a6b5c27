"""Each experiment's tables and figures, and which of the paper's they stand for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cefi.bench.plan.paper_items import ITEMS, LABELS, PaperItem, item_of
from cefi.bench.report.paper.tables import TABLES
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.outline import Item, Section, filled
from cefi.bench.report.source import Source
from cefi.bench.report.views import analyses, defences, joining, leaks, members, sweeps
from cefi.bench.report.views import experiment_plots as plots
from cefi.bench.report.views import experiment_tables as tables
from cefi.bench.results.reader import Results


@dataclass(frozen=True)
class View:
    """A way to show an experiment, which is not made until it is wanted.

    Attributes:
        kind: the slug of what it makes, less any count.
        is_needed: whether a site has it even where it stands for nothing in the paper.
    """

    kind: str
    make: Callable[[], Sequence[Item]]
    is_needed: bool = False


def _of_metrics(results: Results, canvas: Canvas, has_paper: bool) -> list[View]:
    rows, rounds, privacy, names = results.metrics, results.rounds, results.privacy, canvas.names
    is_real = bool((rows["partition"] == "natural").any())
    is_swept = sweeps.swept_number(rows) == sweeps.SHARED_LIMIT
    return [
        View("accuracy", partial(plots.bars, rows, canvas)),
        View("accuracy", partial(sweeps.against_number, rows, canvas), is_swept),
        View("rules", partial(tables.rules, rows, names, has_paper)),
        View("sites", partial(tables.sites, rows, names), True),
        View("against-solo", partial(plots.against_solo, rows, canvas)),
        View("own-against-all", partial(members.trade_off, rows, canvas), is_real),
        View("joining", lambda: [joining.joining(results, names)], True),
        View("gains", partial(tables.dirichlet_gains, rows, names, has_paper)),
        View("ablations", partial(plots.ablation_bars, rows, canvas)),
        View("ablations", partial(tables.ablations, rows, names), True),
        View("rounds", partial(plots.against_rounds, rows, rounds, canvas), _has_curves(results)),
        View("bytes", partial(plots.against_bytes, rows, rounds, canvas)),
        View("defence-leakage", partial(defences.against_leakage, rows, privacy, canvas), True),
        View("defence-bytes", partial(defences.against_bytes, rows, privacy, canvas)),
        View("defences", partial(defences.prices, rows, privacy, names), True),
    ]


def _has_curves(results: Results) -> bool:
    return results.rounds["round"].nunique() > 2


def _of_attacks(results: Results, canvas: Canvas) -> list[View]:
    privacy, names = results.privacy, canvas.names
    return [
        View("extraction", partial(leaks.extraction_curves, privacy, canvas)),
        View("extraction", partial(leaks.extraction, privacy, names), True),
        View("leaks", partial(leaks.reconstructions, privacy, names), True),
        View("attribute", partial(leaks.attributes, privacy, names), True),
        View("membership", partial(leaks.membership, privacy, names), True),
        View("rebuilt", partial(leaks.pictures, results.analysed("attacks"), canvas), True),
    ]


def _of_analyses(results: Results, canvas: Canvas, has_paper: bool) -> list[View]:
    names, geometry = canvas.names, results.analysed("geometry")
    traffic, rebuilt = results.analysed("traffic"), results.analysed("reconstruction")
    return [
        View("tsne", partial(analyses.tsne, geometry, canvas)),
        View("geometry", partial(analyses.geometry, geometry, names), True),
        View("bound", partial(analyses.bound, results.analysed("bound"), names), True),
        View("traffic", partial(analyses.traffic, traffic, names, has_paper), True),
        View("reconstruction", partial(analyses.reconstructed_images, rebuilt, canvas)),
        View("reconstruction", partial(analyses.reconstruction, rebuilt, names), True),
    ]


def _views(results: Results, canvas: Canvas, has_paper: bool) -> Iterator[View]:
    rows = results.metrics
    if len(rows):
        yield from _of_metrics(results, canvas, has_paper)
    yield from _of_attacks(results, canvas)
    yield from _of_analyses(results, canvas, has_paper)
    if len(rows):
        is_shown_elsewhere = rows["own"].notna().all() or len(results.privacy)
        costs = partial(tables.costs, rows, results.traffic, canvas.names)
        yield View("methods", costs, not is_shown_elsewhere)
        yield View("labels", partial(plots.label_counts, results.label_counts, rows, canvas))


def experiments(
    source: Source, canvas: Canvas, has_paper: bool, only_needed: bool
) -> tuple[dict[PaperItem, list[Item]], list[Section]]:
    """Makes what stands for each of the paper's items, and a section for the rest of each one.

    With `only_needed`, that rest is cut down to what a site publishes.
    """
    results, titles = source.results, source.results.titles
    papers: dict[PaperItem, list[Item]] = {item: [] for item in ITEMS}
    sections = []
    for experiment in (name for name in titles if not item_of(name)):
        own, prefix = results.of(experiment), source.prefixes[experiment]
        cells = own.cells() if has_paper else []
        stood_for = [item for item in ITEMS if any(item.stands_for(titles, c) for c in cells)]
        if papers[LABELS] and LABELS in stood_for:
            stood_for.remove(LABELS)  # the paper shows its partitions once
        section = Section(f"section-{prefix}", titles[experiment] or experiment)
        for view in _views(own, canvas, has_paper):
            place = next((item for item in stood_for if view.kind in item.kinds), None)
            if place or view.is_needed or not only_needed:
                made = [replace(item, slug=f"{prefix}-{item.slug}") for item in filled(view.make())]
                (papers[place] if place else section.items).extend(made)
        sections.append(section)
    for asked in dict.fromkeys(filter(None, map(item_of, titles))):
        papers[asked] += _as_one(results, asked, canvas, has_paper)
    return papers, [section for section in sections if section.items]


def _as_one(results: Results, asked: PaperItem, canvas: Canvas, has_paper: bool) -> list[Item]:
    """Makes a figure that was asked for by its name, with the panels of all its experiments."""
    if asked in TABLES:
        return []
    own = results.within(lambda key: item_of(key["experiment"]) == asked)
    views = [view for view in _views(own, canvas, has_paper) if view.kind in asked.kinds]
    items = [item for view in views for item in filled(view.make())]
    return [
        replace(item, slug=f"{asked.slug}-{count}" if count > 1 else asked.slug)
        for count, item in enumerate(items, 1)
    ]
