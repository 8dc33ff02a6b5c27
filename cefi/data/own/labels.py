"""Labels of any kind, as indices into sorted class names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.own import limits

_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_INTEGER = re.compile(r"-?\d+")


def tidy(value: object) -> str:
    """One spelling for what looks the same: composed accents, single spaces, 3 for 3.0."""
    text = value.decode() if isinstance(value, bytes) else str(value)
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def plain(text: str) -> str:
    """With composed accents, and ordinary letters for full-width ones and ligatures."""
    return unicodedata.normalize("NFKC", text)


def index_labels(values: Iterable[object], notes: list[str]) -> tuple[Array, list[str]]:
    """Indices `[N]` and class names. Case and a final full stop make no new class."""
    texts = [tidy(value) for value in values]
    spellings: dict[str, list[str]] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(plain(text).casefold().removesuffix("."), []).append(text)
    limits.at_most(len(spellings), limits.CLASSES, "classes", "Are these labels really classes?")
    if len(spellings) < 2:
        raise CefiError(f"at least two classes are needed, but there is only {list(spellings)}")

    # Single letters are the exception: in a set of characters, 'a' and 'A' are two classes.
    names: dict[str, str] = {}
    for same in spellings.values():
        merge = len(same[0]) > 1
        names |= {text: same[0] if merge else text for text in same}
        if merge and len(same) > 1:
            notes.append(f"The labels {sorted(same)} are taken as one class, {same[0]!r}.")
    ordered = sorted(set(names.values()), key=lambda name: (name.casefold(), name))
    if all(_INTEGER.fullmatch(name) for name in ordered):
        ordered.sort(key=int)
    index = {name: position for position, name in enumerate(ordered)}
    return np.array([index[names[text]] for text in texts]), ordered


def check_split(labels: Array, is_test: Array, names: list[str], notes: list[str]) -> None:
    if is_test.all() or not is_test.any():
        raise CefiError(f"the {'training' if is_test.any() else 'test'} split is empty")
    if unseen := [names[label] for label in np.setdiff1d(labels[is_test], labels[~is_test])]:
        notes.append(f"The classes {unseen} are in the test split only, so no model learns them.")
