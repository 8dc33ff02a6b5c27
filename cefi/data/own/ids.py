"""Which of a table's columns are ids, and which of those says whose each row is."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.storage import Array
from cefi.data.dataset import UNKNOWN
from cefi.data.own import numbers
from cefi.data.own.columns import MAX_CATEGORIES, TEXT_WORDS, mean_words
from cefi.data.own.sites import FEWEST

_PEOPLE = "patient|paciente|subject|participant|proband|person|individual|respondent|user|speaker"
# Alone, these may name a measure too: `pt` is a clotting time, and `household` a size.
_PERHAPS_PEOPLE = (
    "pat|pt|u?subj|student|pupil|employee|customer|client|member|donor|volunteer|woman|mother|mom"
    "|child|kid|infant|family|household|animal|mouse|rat|dog|cow"
)
_RECORDS = "record|encounter|case|account|chart"
_SERIAL = "no|nr|nbr|num|number|code|key|ref|name|#"
_ID = "ids?|uuid|guid|identifier"
_COUNTER = re.compile(r"#|index|idx|key|row ?(num(ber)?|no|names?|id)?|level 0|no|nr")
_KIND = re.compile(r"\b(type|kind|class|category|status|source|disposition|level|reason|method)\b")
_PERSONAL = (
    "([pseu]|study|case|record|fam|hh)id|id(no|nr|num|code)|mrn|ssn|seqn"
    "|(nhs|medical record|social security) (no|number)"
)
FEW, MANY = 10, 50  # distinct values
FIRST_COLUMNS = 20  # an id that only its values give away is looked for among them


class Id(IntEnum):
    """What an id stands for. Of those that repeat, the highest groups the rows."""

    CATEGORY = 0
    UNUSABLE = 1  # it counts the rows, or says again what the label or the site says
    THING = 2
    UNNAMED = 3
    PERSON = 4


def codes_of(column: "pd.Series[Any]") -> Array:
    """The same number for the same id, however it is typed; `UNKNOWN` for a gap."""
    if column.dtype == "str":
        column = column.str.lower().str.replace(r"^0+\B|\.0$|\s", "", regex=True)
        column = column.mask(column.isin(numbers.GAPS))
    return pd.factorize(column)[0]


def find_ids(
    table: pd.DataFrame, names: Iterable[str], labels: Array, sites: Array | None
) -> dict[str, Id]:
    """The ids among these columns, and what each stands for."""
    found = {}
    for place, name in enumerate(names):
        kind = _by_name(table[name])
        if kind is None and place < FIRST_COLUMNS and _runs_share_labels(table[name], labels):
            kind = Id.THING
        if kind in (Id.THING, Id.CATEGORY):
            kind = _by_values(codes_of(table[name]), kind is Id.CATEGORY, labels, sites)
        if kind is not None:
            found[name] = kind
    return found


def _by_name(column: "pd.Series[Any]") -> Id | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.\s-]+", " ", str(column.name)).casefold().strip()
    anyone = f"{_PEOPLE}|{_PERHAPS_PEOPLE}"
    if _COUNTER.fullmatch(name):
        return Id.UNUSABLE
    if re.fullmatch(_ID, name):
        return Id.UNNAMED
    if re.search(rf"\b({anyone})s? ?({_ID})$|^id ?({anyone})$", name):
        return Id.PERSON
    if re.search(rf"\b({_ID})$|^id\b", name):
        return Id.CATEGORY if _KIND.search(name) else Id.THING
    # These names leave a doubt, so the column must hold enough different codes too.
    doubtful = (
        (rf"(.* )?({_PEOPLE}) ?({_SERIAL})|{_PEOPLE}", FEWEST, Id.PERSON),
        (rf"{_PERSONAL}|({_PERHAPS_PEOPLE}) ?({_SERIAL})", FEW, Id.PERSON),
        (rf"(?!pa?t$)({_PERHAPS_PEOPLE})", MANY, Id.PERSON),
        (rf"({_RECORDS}) ?({_SERIAL})", FEW, Id.THING),
    )
    for pattern, fewest, kind in doubtful:
        if re.fullmatch(pattern, name) and _holds_codes(column, fewest, name.endswith("name")):
            return kind
    return Id.THING if _are_serials(column) else None


def _are_serials(column: "pd.Series[Any]") -> bool:
    """Whether it holds many codes of one series, such as P001, whatever it is called."""
    if column.dtype != "str":
        return False
    codes = column.head(100_000).drop_duplicates()
    codes = codes[~codes.str.lower().isin(numbers.GAPS)]
    if len(codes) < MANY or not codes.str.fullmatch(r"[A-Za-z]+[-_ ]?\d+").all():
        return False
    return codes.str.replace(r"\d+", "", regex=True).nunique() == 1


def _holds_codes(column: "pd.Series[Any]", fewest: int, are_names: bool) -> bool:
    values = column.dropna().drop_duplicates()
    if len(values) < fewest:
        return False
    if values.dtype != "str":
        return bool((values == values.round()).all())
    if are_names:
        return True
    # The `subject` of an email is text, and that of an exam is one of a few words.
    is_numbered = values.str.contains(r"\d").mean() > 0.5
    return bool(mean_words(values) < TEXT_WORDS and (is_numbered or len(values) >= MANY))


def _by_values(codes: Array, names_a_kind: bool, labels: Array, sites: Array | None) -> Id:
    """Tells a code for a category, such as `ward_id`, from the id of one of many things."""
    rows = pd.DataFrame({"id": codes, "label": labels, "site": 0 if sites is None else sites})
    rows = rows[(rows != UNKNOWN).all(axis=1)]
    distinct, at_a_site = rows["id"].nunique(), rows.groupby("site")["id"].nunique().median()
    if distinct > len(rows) / 2:
        return Id.THING
    if not at_a_site > 1:
        return Id.UNUSABLE
    if (rows.groupby("id")["label"].nunique() == 1).all():
        # As a category, it would give the label away.
        is_finer = distinct >= 2 * rows["label"].nunique() and at_a_site >= FEWEST
        return Id.THING if is_finer and not names_a_kind else Id.UNUSABLE
    if names_a_kind or distinct < FEW or at_a_site < FEWEST:
        return Id.CATEGORY if distinct <= MAX_CATEGORIES else Id.UNUSABLE
    return Id.THING


def repeating_ids(table: pd.DataFrame, ids: dict[str, Id]) -> list[str]:
    """Those that could group the rows, best first: a person's, or else that of most values."""
    ranks = {}
    for name in (name for name, kind in ids.items() if kind >= Id.THING):
        codes = codes_of(table[name])
        distinct = codes.max() + 1
        if 1 < distinct < (codes != UNKNOWN).sum():
            ranks[name] = ids[name], distinct
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _run_starts(column: "pd.Series[Any]") -> Array | None:
    """Marks each value's first row, if many values each fill one run of the first rows."""
    first = column.head(2000)
    starts: Array = (first != first.shift()).to_numpy()
    is_whole = column.dtype.kind != "f" or (first == first.round()).all()
    is_few = FEW <= starts.sum() <= len(first) / 1.5
    return starts if is_few and is_whole and starts.sum() == first.nunique() else None


def _runs_share_labels(column: "pd.Series[Any]", labels: Array) -> bool:
    """Whether its values fill runs, and the label changes between them but hardly within."""
    if (starts := _run_starts(column)) is None:
        return False
    before, after = labels[: len(starts) - 1], labels[1 : len(starts)]
    changes = (before != after) & (before != UNKNOWN) & (after != UNKNOWN)
    between, within = changes[starts[1:]], changes[~starts[1:]]
    # In a table sorted by its label, so would a measure's. But that does not count from one.
    counts = column.head(len(starts))[starts].tolist() == list(range(1, starts.sum() + 1))
    return bool((counts or between.sum() >= FEW) and within.mean() < between.mean() / 10)


def note_runs(columns: Sequence["pd.Series[Any]"], notes: list[str]) -> None:
    """Names the first feature whose values come in runs of rows, as a person's id would."""
    for column in columns[:FIRST_COLUMNS]:
        if _run_starts(column) is not None:
            notes.append(
                f"Each value of {column.name!r} fills a run of rows. If it says whose they are, "
                f"give --group {column.name!r}, or the scores will be too high."
            )
            return


def index_persons(column: "pd.Series[Any]", sites: Array | None, notes: list[str]) -> Array:
    """A number for each row's person. A row with no id is a person of its own."""
    persons = codes_of(column)
    count, has_none = int(persons.max()) + 1, persons == UNKNOWN
    notes.append(
        f"The column {column.name!r} says whose each row is. A person's rows stay on one side of "
        "every split; see --group and --no-group."
    )
    if has_none.any():
        notes.append(f"{has_none.sum():,} rows have no {column.name!r}. Each is a person alone.")
    if sites is not None:
        is_known = ~has_none & (sites != UNKNOWN)
        spread = pd.Series(sites[is_known]).groupby(persons[is_known]).nunique()
        if several := int((spread > 1).sum()):
            notes.append(
                f"{several:,} values of {column.name!r} occur at several sites. Each is taken as "
                "one person, in case it is, and each site keeps its own rows."
            )
    persons[has_none] = count + np.arange(has_none.sum())
    return persons
