"""Labels and categories of any kind, as indices into sorted names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.own import limits

SPLITS = {
    "train": "train(ing)?",
    "val": "e?val|valid|validation|evaluation|dev",
    "test": "test(ing)?",
}
_UNSEEN = re.compile(r"[\0\u200b\ufeff]|\x1b\[[\d;]*m")  # the last is a terminal's colour
STRAY = 3  # a spelling is a slip if another is so many times as common


def tidy(value: object) -> str:
    """One spelling for what looks the same: composed accents, single spaces, 3 for 3.0."""
    text = _UNSEEN.sub("", unicodedata.normalize("NFC", str(value)))
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", " ".join(text.split()))


def plain(text: str) -> str:
    """The text with composed accents, and ordinary letters for full-width ones and ligatures."""
    return unicodedata.normalize("NFKC", text)


def _are_ordinary(cases: Collection[str]) -> bool:
    return all(text[1:].islower() or text.isupper() or text.istitle() for text in cases)


def usual_spellings(counts: Counter[str], are_labels: bool) -> dict[str, str]:
    """The usual spelling of each text. `Aa` and `aa` are two if both are common."""
    groups: dict[str, dict[str, list[str]]] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        stem = plain(text).removesuffix(".")
        groups.setdefault(stem.casefold(), {}).setdefault(stem, []).append(text)
    # Yes, yes, No and no: every word is typed in several of the ordinary ways.
    is_habit = len(groups) > 1 and max(map(len, groups)) > 2
    is_habit &= all(len(cases) > 1 and _are_ordinary(cases) for cases in groups.values())
    usual: dict[str, str] = {}
    for word, cases in groups.items():
        first = next(iter(cases.values()))[0]
        is_one = is_habit or (not are_labels and _are_ordinary(cases) and word != word[:1] * 2)
        for texts in cases.values():
            is_slip = is_one or STRAY * counts[texts[0]] <= counts[first]
            merge = not are_labels if len(word) == 1 else is_slip
            usual |= dict.fromkeys(texts, first if merge else texts[0])
    return usual


def index_labels(values: Any, notes: list[str], exact: bool = False) -> tuple[Array, list[str]]:
    """Indices `[N]` and class names. Unless `exact`, a slip of spelling makes no new class."""
    codes, found = pd.factorize(values)
    if len(found) > 10 * limits.CLASSES:
        limits.at_most(len(found), limits.CLASSES, "classes", "Are these labels really classes?")
    texts, counts = [tidy(value) for value in found], Counter[str]()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        counts[text] += count
    usual = dict(zip(texts, texts, strict=True)) if exact else usual_spellings(counts, True)
    names = sorted(set(usual.values()), key=lambda name: (name.casefold(), name))
    limits.at_most(len(names), limits.CLASSES, "classes", "Are these labels really classes?")
    if len(names) < 2:
        raise CefiError(f"at least two classes are needed, but there is only {names}")
    if merged := {text: name for text, name in usual.items() if text != name}:
        notes.append(f"Labels are merged as {merged}; in a table, --keep LABEL keeps them apart.")
    if len({name.casefold() for name in names}) < len(names):
        notes.append("Some classes differ only in letter case, and are kept apart.")
    if all(re.fullmatch(r"-?\d+", name) for name in names):
        names.sort(key=int)
    return np.array([names.index(usual[text]) for text in texts])[codes], names


@cache
def split_named(folder: str) -> str | None:
    """The split that a folder's name holds, as `seg_train` holds `train`."""
    for split, words in SPLITS.items():
        if re.search(rf"(^|[^a-z])({words})(s?et|data)?($|[^a-z])", folder.lower()):
            return split
    return None


def tested_split(splits: Collection[str], notes: list[str]) -> str | None:
    """Which of the given splits is the test split, if any is."""
    if "val" in splits:
        role = "more training data" if "test" in splits else "the test split"
        notes.append(f"The validation split is used as {role}.")
    return next((split for split in ("test", "val") if split in splits), None)


def check_split(labels: Array, is_test: Array, names: list[str], notes: list[str]) -> None:
    """Notes the test classes that no training sample has, and refuses a split of those alone."""
    unseen = [names[label] for label in np.setdiff1d(labels[is_test], labels[~is_test])]
    if len(unseen) == len(np.unique(labels[is_test])):
        raise CefiError(f"no test class is a training class: the test split holds {unseen[:10]}")
    if unseen:
        notes.append(f"The classes {unseen} are in the test split only, so no model learns them.")
