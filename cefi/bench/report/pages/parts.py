"""The parts that the front page and a suite's page have in common."""

from collections.abc import Sequence

from cefi.bench.report.choosing import advice, exposure
from cefi.bench.report.choosing.method_table import evidence, method_table
from cefi.bench.report.choosing.risk_table import risk_table
from cefi.bench.report.choosing.situations import lines_of, situations_of, with_sites_apart
from cefi.bench.report.paper.comparison import Comparison
from cefi.bench.report.paper.tables import NUMBERS
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.outline import Item, Paragraph, Part, filled, folded_alone
from cefi.bench.report.source import Source
from cefi.bench.report.wording import counted, listed, name

PAPER = (
    "Hashimoto et al., Enabling Federated Inference via Unsupervised Consensus Embedding (arXiv "
    "2605.05718)"
)
TERMS = (
    "The origin is the member that holds a query, and Solo is its answer alone. A cell is one data "
    "set, partition and set of models. A note in brown says how a run departs from the usual "
    "set-up."
)
DOES_IT_REPRODUCE = "Does the paper reproduce?"


def choosing_part(sources: Sequence[Source], canvas: Canvas, advises: bool = True) -> Part:
    """Makes the advice, its picture and a short table. All methods, and the evidence, are folded.

    Unless it `advises`, it shows only what each method gains and leaks.
    """
    names = canvas.names
    situations, attacked = situations_of(sources), exposure.attacked_cells(sources)
    cells = [cell for one in situations for cell in one.cells]
    lines = lines_of([*cells, *attacked.values()], names)
    costed = max(situations, key=lambda one: one.cells[0].breadth, default=None)
    title = f"Every method: {'what it gains, leaks and costs' if attacked else 'gains and costs'}"
    every = method_table("methods", title, lines, situations, names, costed, attacked)
    given_away = exposure.what_the_default_gives_away(sources, names)
    behind: list[Item] = [evidence(one, lines, names) for one in situations]
    behind.append(exposure.default_leaks(sources, names))

    places = with_sites_apart(situations)
    records = advice.records_of(lines, places) if advises else []
    if not records:
        shown: list[Item | Paragraph] = [*given_away, every] if lines else []
        return Part("What does each method gain and leak?", shown, folded_alone(behind))
    few = advice.shortlist(lines, records, names)
    shown = [*advice.advice(records, names), *given_away]
    shown += advice.gains_picture([one for one in records if one.line in few], canvas)
    if len(few) == len(lines):
        shown.append(every)
    else:
        title = f"{len(few)} of the {len(lines)} methods, with the advised among them"
        shown.append(method_table("shortlist", title, few, places, names, costed))
        behind.insert(0, every)
    shown += filled([risk_table(few, places, names)])
    return Part("Which method should I use?", shown, folded_alone(behind))


def what_it_covers(source: Source, compared: list[Comparison]) -> str:
    """Says in a sentence or two what a suite ran, and adds any note of its results folder."""
    results = source.results
    datasets = listed(list(map(name, results.metrics["dataset"].unique()))) or "no data"
    attacks = ", with attacks on what the methods send" if len(results.privacy) else ""
    sentences = [f"It has {counted(len(results.cells()), 'cell')} of {datasets}{attacks}."]
    if whole := [one for one in compared if one.votes]:
        tables = listed(list(dict.fromkeys(one.table for one in whole)))
        ran = f"{len(whole)} of the paper's {NUMBERS} numbers"
        sentences.append(f"On whole data, it ran {ran}, from {tables}.")
    return " ".join([*sentences, *(" ".join(note.split()) for note in results.notes)])
