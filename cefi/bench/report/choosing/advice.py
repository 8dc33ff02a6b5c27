"""Which method to choose, in three sentences and a picture, by each one's gains over Solo."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cefi.bench.report.choosing.situations import SOLO, USUAL, Line, Situation
from cefi.bench.report.marks import Marks
from cefi.bench.report.method_names import ALONE, MethodNames
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.outline import Paragraph
from cefi.bench.report.statistics import Estimate
from cefi.bench.report.table import Number, Text, Unit
from cefi.bench.report.views.members import HARM
from cefi.bench.report.wording import listed
from cefi.methods.catalogue import DEFAULT

MOST_SHOWN = 6
Words = list[str | Text | Number]


@dataclass(frozen=True)
class Record:
    """One line's gains over Solo in each situation: on own rows, and over all."""

    line: Line
    own: dict[Situation, Estimate]
    overall: dict[Situation, Estimate]

    @property
    def mean_overall(self) -> float:
        return fmean(gain.mean for gain in self.overall.values())

    @property
    def worst_place(self) -> Situation:
        return min(self.own, key=lambda place: self.own[place].mean)

    @property
    def is_safe(self) -> bool:
        return self.own[self.worst_place].mean >= -HARM


def records_of(lines: Sequence[Line], places: Sequence[Situation]) -> list[Record]:
    """Gathers the gains of the lines that have both kinds in every situation."""
    found = []
    for line in lines:
        own = {place: gain for place in places if (gain := place.gain(line, "own"))}
        overall = {place: gain for place in places if (gain := place.gain(line, "accuracy"))}
        if line != SOLO and places and len(own) == len(overall) == len(places):
            found.append(Record(line, own, overall))
    return found


def _choices(records: Sequence[Record]) -> tuple[Record | None, Record | None]:
    """Picks the best method over all rows: among those that are safe at home, and among all."""
    gaining = [one for one in records if not one.line.variant and one.mean_overall > HARM]
    gaining.sort(key=lambda one: -one.mean_overall)
    return next((one for one in gaining if one.is_safe), None), next(iter(gaining), None)


def shortlist(lines: Sequence[Line], records: Sequence[Record], names: MethodNames) -> list[Line]:
    """Picks at most six: Solo, the default, the advised, the paper's, and the best rival."""
    ranked = [one.line for one in sorted(records, key=lambda one: -one.mean_overall)]
    rivals = [line for line in ranked if names.spec(line.method).family not in ("ours", "paper")]
    advised = [one.line for one in _choices(records) if one]
    wanted = [SOLO, USUAL, *advised, Line("cefi"), Line(DEFAULT, ALONE), *rivals[:1], *ranked]
    kept = [line for line in dict.fromkeys([*wanted, *lines]) if line in lines][:MOST_SHOWN]
    return [line for line in lines if line in kept]


def advice(records: Sequence[Record], names: MethodNames) -> list[Paragraph]:
    """Advises for queries from home, for queries from anywhere, and then place by place."""
    safe, best = _choices(records)
    paragraphs = [
        Paragraph(_for_home(safe, names), "If most queries are like your own data,"),
        Paragraph(_for_anywhere(best, records, names), "If they are like any member's data,"),
    ]
    usual = next((record for record in records if record.line == USUAL), None)
    if usual and len(usual.own) > 1:
        words = _place_by_place(usual, records, names)
        paragraphs.append(Paragraph(words, "Much depends on the data:"))
    if any(gain.half_width is None for gain in records[0].own.values()):
        warning = "With one seed, there is no interval, and this advice may rest on chance."
        paragraphs.append(Paragraph([warning]))
    return paragraphs


def _gain(line: Line, place: Situation, found: Estimate) -> Number:
    return Number(found.mean, Unit.GAIN, half_width=found.half_width, link=place.link(line))


def _for_home(safe: Record | None, names: MethodNames) -> Words:
    if not safe:
        return [
            f"stay alone: no method here gains over {HARM} of accuracy on everybody's rows "
            "without losing more than that on a member's own."
        ]
    return [
        f"choose {safe.line.label(names)}: of the methods that nowhere fall over {HARM} below "
        f"{names.label('solo')} on a member's own rows, it gains the most accuracy on "
        "everybody's rows, ",
        Number(safe.mean_overall, Unit.GAIN),
        " on average.",
    ]


def _for_anywhere(best: Record | None, records: Sequence[Record], names: MethodNames) -> Words:
    if not best:
        return [f"no method here gains over {HARM} of accuracy either."]
    near = [
        one.line.label(names)
        for one in records
        if one is not best and not one.line.variant and one.mean_overall > best.mean_overall - HARM
    ]
    aside = f" ({listed(near)}: within {HARM} of that)" if near else ""
    place = best.worst_place
    return [
        f"choose {best.line.label(names)}, which gains ",
        Number(best.mean_overall, Unit.GAIN),
        f" there{aside}, while its worst result on a member's own rows is ",
        _gain(best.line, place, best.own[place]),
        f" ({place.name})." if len(best.own) > 1 else ".",
    ]


def _place_by_place(usual: Record, records: Sequence[Record], names: MethodNames) -> Words:
    """Gives the default's gain at each real site, or in each situation, and who does better."""
    places = [place for place in usual.own if place.is_real] or list(usual.own)
    words: Words = ["on everybody's rows, the default gains "]
    for index, place in enumerate(places):
        if index:
            words.append(" and " if index == len(places) - 1 else ", ")
        words += _at(place, [one.line for one in records if not one.line.variant], names)
    return [*words, "."]


def _at(place: Situation, lines: Sequence[Line], names: MethodNames) -> Words:
    """Gives the default's gain and any higher one. It is by AUC where guessing is as accurate."""
    is_by_auc = all(cell.unbeaten_guess for cell in place.cells) and place.gain(USUAL, "auc")
    metric, measure = ("auc", "AUC") if is_by_auc else ("accuracy", "accuracy")
    gains = {line: gain for line in lines if (gain := place.gain(line, metric))}
    words: Words = [_gain(USUAL, place, gains[USUAL]), f" of {measure} with {place.name}"]
    best = max(gains, key=lambda line: gains[line].mean)
    if gains[best].mean > gains[USUAL].mean + HARM:
        words += [f" (where {best.label(names)} gains ", _gain(best, place, gains[best]), ")"]
    return words


def gains_picture(records: Sequence[Record], canvas: Canvas) -> list[Plot]:
    """Draws each line's gain at home against its gain over all, with a panel for each situation."""
    if not records:
        return []
    places, names = list(records[0].own), canvas.names
    figure, grid = canvas.panels(len(places), 2.0, 2.0, 5 if len(places) <= 5 else 3)
    for axes, place in zip(grid, places, strict=True):
        for line in (axes.axhline, axes.axvline):
            line(0, color="black", linewidth=0.8)
        for record in records:
            method, own, overall = record.line.method, record.own[place], record.overall[place]
            axes.errorbar(
                *(overall.mean, own.mean, own.half_width, overall.half_width),
                fmt="o" if record.line.variant else names.marker(method),
                color=names.colour(method),
                markerfacecolor="white" if record.line.variant else None,
                elinewidth=0.7,
                label=record.line.label(names),
                zorder=4 if method == DEFAULT else 3,
            )
        axes.locator_params(nbins=4)
        axes.set(xlabel="gain on all rows")
        if (spec := axes.get_subplotspec()) and spec.is_first_col():
            axes.set(ylabel="gain on own rows")
        canvas.set_title(axes, place.name, 22)
    canvas.legend(figure, below=True)
    caption = (
        f"Gains in accuracy over {names.label('solo')}, which is where the lines cross. Up and to "
        "the right is better, and each panel has its own scales. Whiskers are 95% intervals."
    )
    plain = [one.line for one in records if not one.line.variant]  # a variant's name is its mark
    marks = Marks.joined(place.marks(line) for place in places for line in plain)
    return [Plot("gains", "Gain at home against gain over all", caption, figure, marks)]
