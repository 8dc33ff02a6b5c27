"""The page of one suite, or of several folders that a user reports together."""

from cefi.bench.plan.paper_items import ITEMS, SHARING, PaperItem
from cefi.bench.report.choices import Choices
from cefi.bench.report.pages import parts
from cefi.bench.report.pages.experiments import experiments
from cefi.bench.report.paper import scatter, verdict
from cefi.bench.report.paper.comparison import Comparison, comparisons
from cefi.bench.report.paper.findings import findings, findings_table
from cefi.bench.report.paper.tables import every_number, paper_tables
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.outline import (
    Item,
    Outline,
    Paragraph,
    Part,
    Section,
    filled,
    folded_alone,
)
from cefi.bench.report.source import Source
from cefi.bench.report.table import Text
from cefi.bench.report.views import summary
from cefi.bench.report.views.members import members
from cefi.bench.report.views.trials import trials
from cefi.bench.report.wording import name
from cefi.bench.results.reader import Results


def suite_page(
    results: Results,
    choices: Choices,
    canvas: Canvas,
    has_front: bool = False,
    only_needed: bool = False,
) -> Outline:
    """Makes the page. A choice of methods narrows all but the verdicts, and what is missing.

    Args:
        has_front: whether it lies in a site, whose front page gives the verdict and the advice.
        only_needed: whether to leave out the tables and figures that a site does without.
    """
    source, names = Source(choices.of_methods(results)), canvas.names
    compared = comparisons(results) if choices.has_paper else []
    found = [Part("Missing results", filled([summary.missing(results, names)]))]
    if results.is_tuning:
        found.append(Part("Tuning", filled(trials(source.results.metrics, names))))
    else:
        judges = not has_front or results.is_rehearsal
        if judges and compared:
            judgement = verdict.verdict(compared), verdict.by_table(compared)
            found.append(Part(parts.DOES_IT_REPRODUCE, judgement))
        if judges or len(source.results.privacy):
            found.append(parts.choosing_part([source], canvas, advises=judges))
        found.append(_every_cell(source.results, choices, canvas, only_needed))
        papers, sections = experiments(source, canvas, choices.has_paper, only_needed)
        papers[SHARING].append(summary.sharing(source.results, names))
        if choices.has_paper:
            found.append(_against_the_paper(results, compared, papers, canvas, only_needed))
        else:
            sections += folded_alone(papers[SHARING])
        found.append(Part("Experiments", folded=sections))
    found.append(_provenance(results, only_needed))
    return Outline(
        source.name,
        f"Federated inference: {source.name}",
        _opening(source, compared, choices, canvas, has_front),
        [part for part in found if part.shown or part.folded],
    )


def _opening(
    source: Source, compared: list[Comparison], choices: Choices, canvas: Canvas, has_front: bool
) -> list[Paragraph]:
    about: list[str | Text] = [
        f"This is one suite of experiments. {parts.what_it_covers(source, compared)} "
    ]
    if has_front:
        about.append(Text("The front page", link="../index.html"))
        about.append(
            " has the verdict on the paper, and the advice, from all the published suites."
        )
    terms = [f"The paper is {parts.PAPER}, and CE-FI is its method."] if choices.has_paper else []
    terms.append(parts.TERMS)
    if choices.methods:
        shown = ", ".join(map(canvas.names.label, choices.methods))
        terms.append(f"Only these methods are shown: {shown}.")
        if choices.has_paper:
            terms.append("The verdicts on the paper use all that ran.")
    return [Paragraph(about), Paragraph([" ".join(terms)], kind="aside")]


def _every_cell(results: Results, choices: Choices, canvas: Canvas, only_needed: bool) -> Part:
    names = canvas.names
    shown = [
        summary.headline(results, choices, names),
        members(results.metrics, choices, names),
        summary.differences(results, choices, names),
    ]
    turned = [] if only_needed else filled([summary.by_method(results, choices, names)])
    folded = [Section("all-by-method", "The same, with methods as rows", turned)] if turned else []
    return Part("Every cell", filled(shown), folded)


def _against_the_paper(
    results: Results,
    compared: list[Comparison],
    papers: dict[PaperItem, list[Item]],
    canvas: Canvas,
    only_needed: bool,
) -> Part:
    folded, laid_out = [], paper_tables(compared)
    for item in ITEMS:
        items = [laid_out[item], *papers[item]] if item in laid_out else papers[item]
        if items:
            title = f"Ours for the paper's {item.name}: {item.topic}"
            folded.append(Section(f"paper-{item.slug}", title, items))
    if only_needed:  # the front page has the rest, from all the suites
        return Part("Against the paper", folded=folded)
    shown = filled([*scatter.plot(compared, canvas), findings_table(findings(results))])
    return Part("Against the paper", shown, [*folded_alone([every_number(compared)]), *folded])


def _provenance(results: Results, only_needed: bool) -> Part:
    runs = results.environments
    versions = {
        f"{library} {number}" for run in runs for library, number in run["versions"].items()
    }
    facts = {
        "Commits": ", ".join(results.commits) or "none recorded",
        "Versions": ", ".join(sorted(versions)),
        "Hardware": ", ".join(sorted({r["hardware"]["gpu"] or r["hardware"]["cpu"] for r in runs})),
    }
    for dataset, data in results.datasets.items():
        sizes = "{} training and {} test samples.".format(*data["size"])
        facts[name(dataset)] = " ".join([sizes, *data["notes"]])
    shown = [Paragraph([text], f"{title}:") for title, text in facts.items() if text]
    if only_needed:
        command = f"cefi report results/{results.suites[0]} --out DIR"
        shown.append(Paragraph([f"To make every table and figure, run: {command}"], kind="aside"))
    return Part("Provenance", shown)
