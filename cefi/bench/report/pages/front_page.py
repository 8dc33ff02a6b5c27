"""A site's front page, which alone gives the verdict on the paper and the advice."""

from collections import defaultdict
from collections.abc import Sequence

from cefi.bench.report.pages import parts
from cefi.bench.report.paper import scatter, verdict
from cefi.bench.report.paper.code_age import code_age
from cefi.bench.report.paper.comparison import comparisons, nearest_of
from cefi.bench.report.paper.coverage import coverage
from cefi.bench.report.paper.findings import Finding, findings, findings_table
from cefi.bench.report.paper.tables import every_number, paper_tables
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.outline import Outline, Paragraph, Part, folded_alone
from cefi.bench.report.source import Source
from cefi.bench.report.table import Text

NAME = "all results"
OPENING = (
    "In federated inference, members who each have a trained model help one another answer "
    f"queries, and keep their data and their models to themselves. CE-FI is the method of "
    f"{parts.PAPER}. This site checks that paper's results, and compares its method with others."
)


def front_page(sources: Sequence[Source], canvas: Canvas) -> Outline:
    by_source = {source: comparisons(source.results) for source in sources}
    compared = nearest_of(one for own in by_source.values() for one in own)
    tested = {id(one) for one in compared if one.is_tested}
    by_suite = {s.name: [one for one in own if id(one) in tested] for s, own in by_source.items()}
    judgement = [verdict.verdict(compared), *([code_age(by_suite)] if tested else [])]
    against = Part(
        "Against the paper",
        [verdict.by_table(compared), *scatter.plot(compared, canvas)],
        folded_alone(
            [
                *paper_tables(compared).values(),
                every_number(compared),
                findings_table(_on_whole_data(sources)),
                coverage(by_source),
            ]
        ),
    )
    suites = [
        Paragraph(
            [
                Text(f"The suite {source.name}.", link=source.page),
                f" {parts.what_it_covers(source, own)}",
                f" Commits: {', '.join(source.results.commits) or 'none recorded'}.",
            ]
        )
        for source, own in by_source.items()
    ]
    files = (
        "This site has the tables and figures that a reader needs. To make all of a suite's, run: "
        "cefi report results/SUITE --out DIR"
    )
    return Outline(
        NAME,
        "Federated inference: all results",
        [Paragraph([OPENING]), Paragraph([parts.TERMS], kind="aside")],
        [
            Part(parts.DOES_IT_REPRODUCE, judgement),
            parts.choosing_part(sources, canvas),
            against,
            Part("Provenance", [*suites, Paragraph([files], kind="aside")]),
        ],
    )


def _on_whole_data(sources: Sequence[Source]) -> dict[str, list[Finding]]:
    judged: dict[str, list[Finding]] = defaultdict(list)
    for source in sources:
        for statement, found in findings(source.results).items():
            judged[statement] += [one for one in found if not one.marks.is_toy]
    return judged
