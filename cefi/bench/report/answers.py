"""The sentences of the page's first screen. Each is made from the metrics."""

from dataclasses import dataclass

from cefi.bench.report import verdicts
from cefi.bench.report.advice import Advice, Lead
from cefi.bench.report.reproduction import CLOSE, CLOSE_SHARE, Comparison
from cefi.bench.report.wording import name

MOST_NAMED = 3


@dataclass(frozen=True)
class Sentence:
    """`word`, in bold, stands between `opening` and `rest`."""

    opening: str
    word: str
    rest: str


def reproduces(
    found: list[Comparison], judged: dict[str, list[verdicts.Finding]]
) -> list[Sentence]:
    return [*_on_numbers(found), *_on_claims(judged)]


def _on_numbers(found: list[Comparison]) -> list[Sentence]:
    if not found:
        return [Sentence("", "It cannot tell.", "It ran none of the paper's published numbers.")]
    misses = [one for one in found if one.is_miss]
    close = len(found) - len(misses)
    plain = [one for one in found if one.marks in verdicts.HARMLESS_MARKS]
    word = ("No", "Partly", "Mostly", "Yes")[3 * close // len(found)]
    limit = f"{CLOSE}" + (f" (a cost, {CLOSE_SHARE:.0%})" if any(c.is_cost for c in found) else "")
    rest = f"Ours is within {limit} of {close} of the {len(found)} published numbers that were run."
    if not plain:
        word += ", but not in its set-up"
        rest += " All are from marked cells, so none is a strict reproduction."
    elif len(plain) < len(found):
        hits = sum(not one.is_miss for one in plain)
        rest += (
            f" Of the {len(plain)} that ran as in the paper, with no mark, it is close to {hits}."
        )
    return [Sentence("", f"{word}.", rest), *([Sentence("", "", _named(misses))] if misses else [])]


def _named(misses: list[Comparison]) -> str:
    places: dict[str, list[Comparison]] = {}
    for one in misses:
        places.setdefault("Table V" if one.is_cost else one.cell, []).append(one)
    named = []
    for place, own in sorted(places.items(), key=lambda item: -len(item[1]))[:MOST_NAMED]:
        form, gaps = "+.0%" if own[0].is_cost else "+.2f", sorted(one.gap for one in own)
        span = " to ".join(dict.fromkeys(format(gap, form) for gap in (gaps[0], gaps[-1])))
        named.append(f"{len(own)} in {place} ({span})".replace("-0", "−0"))
    start = (
        "The misses are"
        if len(places) <= MOST_NAMED
        else "The figure names all misses. Among them are"
    )
    return f"{start} {'; '.join(named)}."


def _on_claims(judged: dict[str, list[verdicts.Finding]]) -> list[Sentence]:
    each = verdicts.tally(map(verdicts.verdict, judged.values()))
    found = [finding for findings in judged.values() for finding in findings]
    lone = sum(finding.margin.half_width is None for finding in found)
    text = f"Its {len(judged)} claims, over all cells, marked or not: {', '.join(each)}."
    text += " Most of these checks have one seed, which decides nothing." * (2 * lone > len(found))
    return [Sentence("", "", text)] if found else []


def which_method(found: list[Advice]) -> list[Sentence]:
    sentences = []
    for one in found:
        nearest, *others = one.leads
        rest = f"{_lead(nearest)} in {_cells(nearest)}"
        rest += "".join(f"; {_lead(lead)}" for lead in others if lead.rival == "solo")
        sentences.append(Sentence(f"{one.situation}:", f"{name(one.method)},", f"{rest}."))
    return sentences or [Sentence("", "It cannot tell.", "No cell ran two methods to compare.")]


def _lead(lead: Lead) -> str:
    return f"{abs(lead.mean):.3f} {'above' if lead.mean >= 0 else 'below'} {name(lead.rival)}"


def _cells(lead: Lead) -> str:
    count, marked = len(lead.gaps), sum(map(bool, lead.marks))
    notes = [f"ahead in {lead.wins}"] * (count > 1) + [f"{marked} marked"] * (0 < marked < count)
    cells = f"{count} {'marked ' * (marked == count)}cell{'s' * (count > 1)}"
    return cells + (f" ({'; '.join(notes)})" if notes else "")
