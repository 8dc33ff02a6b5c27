"""Finding a table's columns by name or by position."""

import re
from collections import Counter

from cefi.core.errors import CefiError, unknown
from cefi.data.own.labels import tidy

LABEL_NAMES = ("label", "labels", "class", "target", "y")


def column_key(name: str) -> str:
    """A name without its letter case, spaces, underscores and hyphens, for matching."""
    return re.sub(r"(?!^-\d)[\s_-]+", "", tidy(name).casefold())


def named(header: list[str]) -> list[str]:
    """The columns' names. One that has none is called by its place, as pandas would call it."""
    names = [tidy(name) for name in header]
    given = Counter(filter(None, names))
    if twice := [name for name, count in given.items() if count > 1]:
        raise CefiError(f"two columns are named {twice[0]!r}. With no header, give --no-header.")
    for place in (place for place, name in enumerate(names) if not name):
        names[place], copies = f"Unnamed: {place}", 0
        while names[place] in given:  # pandas has saved the table before
            copies += 1
            names[place] = f"Unnamed: {place}.{copies}"
    return names


def find(names: list[str], wanted: str) -> str:
    if wanted in names:
        return wanted
    key = column_key(wanted)
    if len(matches := [name for name in names if column_key(name) == key]) == 1:
        return matches[0]
    if matches:
        raise CefiError(f"{wanted!r} may mean any of the columns {matches}")
    if not re.fullmatch(r"-?\d+", wanted):
        raise CefiError(unknown("column", wanted, names))
    while names[-1].startswith("Unnamed: ") and names[1:]:
        names = names[:-1]
    if not -len(names) <= int(wanted) < len(names):
        raise CefiError(f"there is no column {wanted}: the first is 0, the last {len(names) - 1}")
    return names[int(wanted)]


def find_label(names: list[str], wanted: str | None) -> str:
    likely = [name for name in names if not wanted and column_key(name) in LABEL_NAMES]
    likely = [name for name in likely if column_key(name) != "y"] or likely
    if not wanted and len(likely) != 1:
        raise CefiError(
            "name the label's column with --label (`label` in a suite), or give its position: "
            f"0 is the first and -1 the last. The columns are {names[:30]}."
        )
    return find(names, wanted or likely[0])
