"""What a report holds, in the order of its page."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cefi.bench.plan.job import slug
from cefi.bench.report import advice, answers, leaks, paper_order, reproduction, summary_tables
from cefi.bench.report import experiment_plots as plots
from cefi.bench.report import experiment_tables as tables
from cefi.bench.report.analyses import ANALYSES
from cefi.bench.report.choices import chosen
from cefi.bench.report.defences import trade_offs
from cefi.bench.report.figure import Plot
from cefi.bench.report.palette import Palette
from cefi.bench.report.results import Results
from cefi.bench.report.sweeps import against_number
from cefi.bench.report.table import Table
from cefi.bench.report.verdicts import claims, findings
from cefi.bench.report.wording import name
from cefi.core.errors import CefiError

Item = Table | Plot


@dataclass
class Section:
    slug: str
    title: str
    items: list[Item] = field(default_factory=list)


@dataclass(frozen=True)
class Contents:
    missing: list[Item]
    reproduces: list[answers.Sentence]
    which_method: list[answers.Sentence]
    reproduction: list[Item]
    claims: list[Item]
    paper: list[Section]
    not_run: list[str]  # of the paper's tables and figures
    ours: list[Section]
    experiments: list[Section]

    @property
    def items(self) -> list[Item]:
        folded = (
            item for part in (*self.paper, *self.ours, *self.experiments) for item in part.items
        )
        return [*self.missing, *self.reproduction, *self.claims, *folded]


def contents_of(whole: Results) -> Contents:
    """A choice of methods narrows all but the verdicts on the paper, and what is missing."""
    results = _narrowed(whole)
    compared, judged = reproduction.comparisons(whole), findings(whole)
    advised = advice.advice(results)
    numbered, experiments = _experiments(
        results, Palette(summary_tables.own_methods(whole.metrics))
    )
    numbered[0].items.append(summary_tables.sharing(results))
    ours = [summary_tables.headline(results), summary_tables.differences(results)]
    ours.append(advice.table(advised))
    return Contents(
        _filled([summary_tables.missing(whole)]),
        answers.reproduces(compared, judged),
        answers.which_method(advised),
        _filled(reproduction.plot(compared)),
        [claims(judged)],
        [*_alone([reproduction.table(compared)]), *(part for part in numbered if part.items)],
        [n.name for n, part in zip(paper_order.NUMBERS, numbered, strict=True) if not part.items],
        _alone(ours),
        [part for part in experiments if part.items],
    )


def _narrowed(results: Results) -> Results:
    if not (methods := list(chosen().methods)):
        return results
    ran = list(results.metrics["method"].unique())
    if absent := [method for method in methods if method not in ran]:
        raise CefiError(f"these results have no method {absent[0]!r}, only {', '.join(ran)}")
    if len(set(map(name, methods))) < len(methods):
        raise CefiError(f"two methods would have one name: {', '.join(map(name, methods))}")
    return results.only(methods)


def _filled(items: Iterable[Item]) -> list[Item]:
    return [item for item in items if isinstance(item, Plot) or item.rows]


def _alone(items: Iterable[Item]) -> list[Section]:
    return [Section(f"all-{item.slug}", item.title, [item]) for item in _filled(items)]


def _experiments(results: Results, palette: Palette) -> tuple[list[Section], list[Section]]:
    """A section for each of the paper's numbers, and one for what is left of each experiment."""
    numbered = {
        number: Section(f"paper-{slug(number.name).lower()}", f"{number.name}: {number.topic}")
        for number in paper_order.NUMBERS
    }
    sections, taken = [], {"reproduction"}  # the start of a slug of the whole suite
    for experiment, title in results.titles.items():
        prefix = slug(experiment) or "experiment"
        while prefix.lower() in taken:
            prefix += "_"
        taken.add(prefix.lower())
        sections.append(Section(f"section-{prefix}", title or experiment))
        for item in _filled(_items(results, experiment, palette)):
            number = paper_order.number_of(item.slug, title or "")
            if number == paper_order.LABELS and numbered[number].items:
                number = None  # the paper shows its partitions once
            item.slug = f"{prefix}-{item.slug}"
            (numbered[number] if number else sections[-1]).items.append(item)
    return list(numbered.values()), sections


def _items(results: Results, experiment: str, palette: Palette) -> list[Item]:
    rows, items = results.of(experiment), list[Item]()
    counts, rounds, privacy = (
        table[table["experiment"] == experiment]
        for table in (results.label_counts, results.rounds, results.privacy)
    )
    if len(rows):
        items += [*plots.bars(rows, palette), *against_number(rows, palette)]
        items += [*tables.rules(rows), *tables.sites(rows), *plots.against_solo(rows, palette)]
        items += [*tables.dirichlet_gains(rows), *plots.ablation_bars(rows, palette)]
        items += [*tables.ablations(rows), *plots.against_rounds(rows, rounds, palette)]
        items += plots.against_bytes(rows, rounds, palette)
        items += [*trade_offs(rows, privacy), *leaks.extraction(privacy, palette)]
    items += [*leaks.reconstructions(privacy), *leaks.attributes(privacy)]
    items += [*leaks.membership(privacy), *leaks.pictures(results.analysed("attacks", experiment))]
    for analysis, present in ANALYSES.items():
        items += present(results.analysed(analysis, experiment))
    if len(rows):
        items += [*tables.costs(rows, results.traffic), *plots.label_counts(counts, rows)]
    return items
