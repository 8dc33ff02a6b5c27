"""Advises each real site on whether it should join, and under which method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cefi.bench.report import entries
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.render.printed import written
from cefi.bench.report.statistics import LOSSES, Estimate, paired, select
from cefi.bench.report.table import Number, Table
from cefi.bench.report.wording import describe
from cefi.bench.results.reader import CELL, Results, groups
from cefi.methods.catalogue import DEFAULT

RARE = 0.4  # of an even share of the rows: of two classes, one with under a fifth is rare
OWN, ALL = "own rows", "all rows"
GUESSING = "Guessing always names the commonest class, and gives each class its share as its risk."
BY_LOG_LOSS = (
    "Where a class is rare, accuracy says little, so the advice is by log loss, of which less is "
    "better."
)


@dataclass(frozen=True)
class Measure:
    """A way to score some rows, with the columns of a method's score and of guessing's."""

    name: str
    column: str
    guess: str


ACCURACY = {
    OWN: Measure("accuracy", "own", "site_guess_accuracy"),
    ALL: Measure("accuracy", "accuracy", "guess_accuracy"),
}
LOG_LOSS = {
    OWN: Measure("log loss", "site_log_loss", "site_guess_log_loss"),
    ALL: Measure("log loss", "log_loss", "guess_log_loss"),
}
AUC = {OWN: "site_auc", ALL: "auc"}


@dataclass(frozen=True)
class Site:
    """One site's results, with the measure that judges its own rows and that which judges all."""

    name: str
    rows: pd.DataFrame
    measures: dict[str, Measure]

    @cached_property
    def by_method(self) -> dict[str, pd.DataFrame]:
        ran = dict.fromkeys(["solo", DEFAULT, *self.rows["method"]])
        return {method: select(self.rows, method) for method in ran}

    def score(self, method: str, column: str) -> Number | None:
        return entries.mean(self.by_method[method], column)

    def gain(self, method: str, side: str) -> Estimate | None:
        """Estimates how much better than Solo a method is. A fall in a loss is a gain."""
        column = self.measures[side].column
        ours, alone = self.by_method[method], self.by_method["solo"]
        return paired(alone, ours, column) if column in LOSSES else paired(ours, alone, column)

    def is_ahead(self, method: str, side: str) -> bool:
        gain = self.gain(method, side)
        return bool(gain and gain.is_above_zero)

    def is_behind(self, method: str, side: str) -> bool:
        gain = self.gain(method, side)
        return bool(gain and gain.is_below_zero)

    def beats_guessing(self, method: str, side: str) -> bool:
        """Compares the means. Results that have no score for guessing count as beating it."""
        measure = self.measures[side]
        ours, guess = self.score(method, measure.column), self.score(method, measure.guess)
        if not ours or not guess:
            return True
        return ours.value < guess.value if measure.column in LOSSES else ours.value > guess.value

    def gaining(self, side: str, names: MethodNames) -> list[str]:
        """Lists the methods that beat both Solo and guessing: the default, then the best first."""
        gains = {
            method: gain.mean
            for method in filter(names.competes, self.by_method)
            if (gain := self.gain(method, side))
            and gain.is_above_zero
            and self.beats_guessing(method, side)
        }
        return sorted(gains, key=lambda method: (method != DEFAULT, -gains[method]))


def _sites(results: Results) -> Iterator[Site]:
    """Yields each site at which both Solo and the default have scores."""
    metrics, counts = results.metrics, results.label_counts
    cells = list(groups(metrics[(metrics["ablation"] == "") & (metrics["site"] != "")], CELL))
    for key, cell in cells:
        is_of_cell = (counts[CELL] == pd.Series(key)).all(axis=1)
        pooled = counts[is_of_cell].groupby("class")["samples"].sum()
        for site, rows in groups(cell, ["site"]):
            evenness = {OWN: rows["site_evenness"].mean(), ALL: pooled.min() / pooled.mean()}
            measures = {side: _measure(rows, side, evenness[side]) for side in (OWN, ALL)}
            name = f"{site['site']} ({describe(key)})" if len(cells) > 1 else site["site"]
            found = Site(name, rows, measures)
            if found.gain(DEFAULT, OWN) and found.gain(DEFAULT, ALL):
                yield found


def _measure(rows: pd.DataFrame, side: str, evenness: float) -> Measure:
    has_loss = rows[LOG_LOSS[side].column].notna().all()
    return LOG_LOSS[side] if evenness < RARE and has_loss else ACCURACY[side]


def _advice(site: Site, names: MethodNames) -> str:
    """Judges by the site's own rows first, and by the default before any other method."""
    if site.rows["seed"].nunique() < 2:
        return "One seed cannot tell."
    if at_home := site.gaining(OWN, names):
        if at_home[0] == DEFAULT:
            return "Yes: it gains on its own rows."
        return f"Yes, but under {_named(at_home[0], names)}. It {_change(site, at_home[0], OWN)}."
    overall = site.gaining(ALL, names)
    if harmless := [method for method in overall if not site.is_behind(method, OWN)]:
        yes, method = "Yes, if it meets rows like the other sites'", harmless[0]
        if method == DEFAULT:
            return f"{yes}."
        return f"{yes}, but under {_named(method, names)}. It {_change(site, method, ALL)}."
    if overall:
        gain, loss = (_change(site, overall[0], side) for side in (ALL, OWN))
        return f"Only at a cost. Under {_named(overall[0], names)}, it {gain}, but {loss}."
    if site.is_behind(DEFAULT, OWN):
        return "No: it loses on its own rows."
    if site.is_ahead(DEFAULT, OWN) or site.is_ahead(DEFAULT, ALL):
        return "No: it gains, but does no better than guessing."
    return "No gain is shown."


def _named(method: str, names: MethodNames) -> str:
    """Gives a method's label, and the name by which a user asks for it."""
    label = names.label(method)
    return label if label == method else f"{label} ({method})"


def _change(site: Site, method: str, side: str) -> str:
    gain = site.gain(method, side)
    assert gain is not None
    amount = written(Number(abs(gain.mean), half_width=gain.half_width))
    verb = "gains" if gain.mean > 0 else "loses"
    return f"{verb} {amount} on {side}, by {site.measures[side].name}"


def joining(results: Results, names: MethodNames) -> Table:
    """Makes a table with two rows for each site: one for its own test rows, and one for all."""
    solo, default = names.label("solo"), names.label(DEFAULT)
    table = Table(
        "joining",
        "Whether each site should join",
        f"The gain is how much better {default} is than {solo}. {entries.PAIRED} {BY_LOG_LOSS} "
        f"{GUESSING} Where another method is named, it is the best of the run, with hindsight.",
        [
            *("Site", "Scored on", "Advice", "Measure", "Guessing", solo, default, "Gain"),
            *(f"AUC of {solo}", f"AUC of {default}"),
        ],
        naming=2,
    )
    for site in _sites(results):
        for side, measure in site.measures.items():
            table.add(
                entries.label(site.name, site.by_method[DEFAULT]),
                side,
                _advice(site, names) if side == OWN else "",
                measure.name,
                site.score(DEFAULT, measure.guess),
                *(site.score(method, measure.column) for method in ("solo", DEFAULT)),
                entries.gain(site.gain(DEFAULT, side)),
                *(site.score(method, AUC[side]) for method in ("solo", DEFAULT)),
            )
    return table.without_empty_columns()


def lines_for_terminal(results: Results, names: MethodNames) -> list[str]:
    """Gives the same advice as sentences, with each site's scores under its own."""
    sites = list(_sites(results))
    if not sites:
        return []
    heading = f"Whether each site should join. Together is under {names.label(DEFAULT)}. {GUESSING}"
    if any(site.measures != ACCURACY for site in sites):
        heading += f" {BY_LOG_LOSS}"
    lines = [heading]
    for site in sites:
        lines += ["", f"{site.name}: {_advice(site, names)}"]
        lines += [f"  {side.capitalize()}: {_scores(site, side)}." for side in site.measures]
    return lines


def _scores(site: Site, side: str) -> str:
    def both(column: str) -> str:
        alone, together = (written(site.score(method, column)) for method in ("solo", DEFAULT))
        return f"{alone} alone, {together} together" if alone and together else ""

    measure, gain = site.measures[side], written(entries.gain(site.gain(DEFAULT, side)))
    said = f"{measure.name} {both(measure.column)} (gain {gain})"
    if guess := site.score(DEFAULT, measure.guess):
        said += f", {written(guess)} by guessing"
    if measure.column in LOSSES and (auc := both(AUC[side])):
        said += f"; AUC {auc}"
    return said
