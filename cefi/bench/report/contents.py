"""What a page holds, in its order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any

from cefi.bench.plan.paper_items import ITEMS, LABELS, SHARING, PaperItem, item_of
from cefi.bench.report import experiment_plots as plots
from cefi.bench.report import experiment_tables as tables
from cefi.bench.report import leaks, members, paper_verdict, reproduction, summary_tables
from cefi.bench.report.analyses import ANALYSES
from cefi.bench.report.choices import chosen
from cefi.bench.report.defences import trade_offs
from cefi.bench.report.figure import Plot
from cefi.bench.report.method_table import method_table
from cefi.bench.report.palette import Palette
from cefi.bench.report.paper_tables import paper_tables
from cefi.bench.report.suites import Source
from cefi.bench.report.sweeps import against_number
from cefi.bench.report.table import Table
from cefi.bench.report.trials import trials
from cefi.bench.report.verdicts import Finding, claims, findings
from cefi.bench.report.wording import describe, is_toy, name
from cefi.bench.results.reader import CELL, Results
from cefi.core.errors import CefiError

Item = Table | Plot


@dataclass
class Section:
    slug: str
    title: str
    items: list[Item] = field(default_factory=list)


@dataclass
class Contents:
    """Attributes:
    verdict: on the paper. Of a site's pages, only the front page has one.
    first: the tables of the first screen.
    shown, folded: by the title of each further part, what stands open and what is folded.
    """

    verdict: tuple[str, str] | None = None
    first: list[Item] = field(default_factory=list)
    shown: dict[str, list[Item]] = field(default_factory=dict)
    folded: dict[str, list[Section]] = field(default_factory=dict)

    @property
    def items(self) -> list[Item]:
        folded = (item for part in self.folded.values() for one in part for item in one.items)
        return [*self.first, *(item for part in self.shown.values() for item in part), *folded]


def front_page(sources: Sequence[Source]) -> Contents:
    compared, judged = paper_verdict.compared(sources), dict[str, list[Finding]]()
    for source in sources:
        for claim, found in findings(source.results).items():
            judged.setdefault(claim, []).extend(one for one in found if not is_toy(one.marks))
    return Contents(
        paper_verdict.verdict(sources),
        [paper_verdict.by_table(sources), *_filled([method_table(sources)])],
        {
            "Against the paper": [*reproduction.plot(compared), claims(judged)],
            "What ran": [paper_verdict.coverage(sources)],
        },
        {"The numbers": _alone([*paper_tables(compared).values(), reproduction.table(compared)])},
    )


def contents_of(whole: Results, is_in_site: bool = False) -> Contents:
    """A choice of methods narrows all but the verdicts on the paper, and what is missing."""
    whole = _of_chosen_cells(whole)
    everything, source = Source(whole), Source(_of_chosen_methods(whole))
    results, has_paper = source.results, chosen().has_paper
    contents = Contents(first=_filled([summary_tables.missing(whole)]))
    if results.is_tuning:
        contents.shown["Tuning"] = _filled(trials(results.metrics))
        return contents
    if has_paper and not is_in_site and everything.compared:
        contents.verdict = paper_verdict.verdict([everything])
        contents.first.append(paper_verdict.by_table([everything]))
    # In a site, the front page advises. What leaks is still shown by a suite that attacks.
    if not is_in_site or len(results.privacy):
        contents.first += _filled([method_table([source])])
    ours = [summary_tables.headline(results), summary_tables.differences(results)]
    ours.insert(1, members.members(results.metrics))
    contents.shown["Every cell"] = _filled(ours)
    papers, experiments = _experiments(source, Palette(summary_tables.own_methods(whole.metrics)))
    papers[SHARING].append(summary_tables.sharing(results))
    if has_paper:
        compared, laid_out = everything.compared, paper_tables(everything.compared)
        contents.shown["Against the paper"] = [
            *reproduction.plot(compared),
            claims(findings(whole)),
        ]
        for item in (item for item in ITEMS if item.name in laid_out):
            papers[item].insert(0, laid_out[item.name])
        numbered = [Section(f"paper-{i.slug}", f"{i.name}: {i.topic}", papers[i]) for i in ITEMS]
        numbered = [*_alone([reproduction.table(compared)]), *(s for s in numbered if s.items)]
        contents.folded["The paper's tables and figures"] = numbered
    else:
        experiments += _alone(papers[SHARING])
    contents.folded["Experiments"] = [section for section in experiments if section.items]
    return contents


def shown_of(results: Results) -> Results:
    return _of_chosen_methods(_of_chosen_cells(results))


def _of_chosen_cells(results: Results) -> Results:
    def words(text: str) -> set[str]:
        return set(re.findall(r"[\w.-]+", text.casefold()))

    def is_wanted(key: Mapping[str, Any]) -> bool:
        own = words(" ".join([describe({c: key[c] for c in CELL}), *(str(key[c]) for c in CELL)]))
        return any(words(asked) <= own for asked in chosen().cells)

    kept = results.within(is_wanted) if chosen().cells else results
    if chosen().cells and kept.metrics.empty:
        cells: list[Any] = results.metrics[CELL].drop_duplicates().to_dict("records")
        there = "; ".join(list(dict.fromkeys(describe(key) for key in cells))[:12])
        raise CefiError(f"no cell has the words of --cell. Some that there are: {there}")
    return kept


def _of_chosen_methods(results: Results) -> Results:
    methods, ran = list(chosen().methods), list(results.metrics["method"].unique())
    paired = [method for pair in chosen().pairs for method in pair]
    for asked, there in ((methods, ran), (paired, methods or ran)):
        if absent := [method for method in asked if method not in there]:
            raise CefiError(f"these results have no method {absent[0]!r}, only {', '.join(there)}")
    if len(set(map(name, methods))) < len(methods):
        raise CefiError(f"two methods would have one name: {', '.join(map(name, methods))}")
    return results.only(methods) if methods else results


def _filled(items: Iterable[Item]) -> list[Item]:
    return [item for item in items if isinstance(item, Plot) or item.rows]


def _alone(items: Iterable[Item]) -> list[Section]:
    return [Section(f"all-{item.slug}", item.title, [item]) for item in _filled(items)]


def _kind(item: Item) -> str:
    return re.sub(r"-\d+$", "", item.slug)


def _experiments(
    source: Source, palette: Palette
) -> tuple[dict[PaperItem, list[Item]], list[Section]]:
    """What stands for each of the paper's tables and figures, and the rest of each experiment."""
    results, titles = source.results, source.results.titles
    papers: dict[PaperItem, list[Item]] = {item: [] for item in ITEMS}
    sections = []
    for experiment in filterfalse(item_of, titles):
        own = results.of(experiment)
        cells: list[Any] = own.metrics[CELL].drop_duplicates().to_dict("records")
        stood_for = [
            i for i in ITEMS if chosen().has_paper and any(i.stands_for(titles, c) for c in cells)
        ]
        sections.append(
            Section(f"section-{source.prefixes[experiment]}", titles[experiment] or experiment)
        )
        for item in _filled(_items(own, palette)):
            place = next((one for one in stood_for if _kind(item) in one.kinds), None)
            if place == LABELS and papers[place]:
                place = None  # the paper shows its partitions once
            item.slug = f"{source.prefixes[experiment]}-{item.slug}"
            (papers[place] if place else sections[-1].items).append(item)
    for asked in dict.fromkeys(filter(None, map(item_of, titles))):
        papers[asked] += _as_one(results, asked, palette)
    return papers, sections


def _as_one(results: Results, asked: PaperItem, palette: Palette) -> list[Item]:
    """A figure that was asked for by its name has all its experiments' panels, under that name."""
    if asked in paper_verdict.TABLES:
        return []
    own = results.within(lambda key: item_of(key["experiment"]) == asked)
    items = [item for item in _filled(_items(own, palette)) if _kind(item) in asked.kinds]
    slugs = (asked.slug + f"-{count}" * (count > 1) for count in range(1, len(items) + 1))
    return [replace(item, slug=slug) for item, slug in zip(items, slugs, strict=True)]


def _items(results: Results, palette: Palette) -> list[Item]:
    rows, rounds, privacy, items = results.metrics, results.rounds, results.privacy, list[Item]()
    if len(rows):
        items += [*plots.bars(rows, palette), *against_number(rows, palette)]
        items += [*tables.rules(rows), *tables.sites(rows), *plots.against_solo(rows, palette)]
        items += [*members.trade_off(rows, palette), members.joining(rows)]
        items += [*tables.dirichlet_gains(rows), *plots.ablation_bars(rows, palette)]
        items += [*tables.ablations(rows), *plots.against_rounds(rows, rounds, palette)]
        items += plots.against_bytes(rows, rounds, palette)
        items += [*trade_offs(rows, privacy), *leaks.extraction(privacy, palette)]
    items += [*leaks.reconstructions(privacy), *leaks.attributes(privacy)]
    items += [*leaks.membership(privacy), *leaks.pictures(results.analysed("attacks"))]
    for analysis, present in ANALYSES.items():
        items += present(results.analysed(analysis))
    if len(rows):
        items += [
            *tables.costs(rows, results.traffic),
            *plots.label_counts(results.label_counts, rows),
        ]
    return items
