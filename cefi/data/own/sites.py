"""Sites, such as hospitals: who holds each sample, and which of them can make a member."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.data.dataset import UNKNOWN
from cefi.data.own import numbers
from cefi.data.own.labels import tidy, usual_spellings

FEWEST = 5  # one for the test, one for the shared set, and enough to train on
MOST_SITES = 1000


def index_sites(cells: "pd.Series[Any]", exact: bool, notes: list[str]) -> tuple[Array, list[str]]:
    """Indices `[N]`, `UNKNOWN` for a gap, and the sites' names.

    Unless `exact`, a slip of spelling makes no new site.
    """
    texts = cells.astype("str").fillna("").map(tidy)
    is_blank = numbers.blanks(texts, exact, "site", notes)
    usual = {} if exact else usual_spellings(Counter(texts[~is_blank]), are_labels=True)
    if merged := {text: name for text, name in usual.items() if text != name}:
        notes.append(f"Sites are merged as {merged}; --keep {cells.name!r} keeps them apart.")
    indices, names = pd.factorize(texts.replace(merged).mask(is_blank), sort=True)
    if len(names) < 2:
        raise CefiError(f"{cells.name!r} must name 2 to {MOST_SITES:,} sites, not {len(names)}")
    return indices, names.tolist()


def without_tiny_sites(
    sites: Array, names: list[str], is_labelled: Array, persons: Array | None, notes: list[str]
) -> tuple[Array, list[str]]:
    """The indices and names again, with `UNKNOWN` for the sites that are too small for a member."""
    units = np.arange(len(sites)) if persons is None else persons
    counted = pd.DataFrame({"site": sites, "unit": units})[is_labelled & (sites != UNKNOWN)]
    is_large = np.bincount(counted.drop_duplicates()["site"], minlength=len(names)) >= FEWEST
    enough = f"{FEWEST} labelled {'samples' if persons is None else 'persons'}"
    if not 2 <= is_large.sum() <= MOST_SITES:
        raise CefiError(
            f"there must be 2 to {MOST_SITES:,} sites of {enough} or more, and there are "
            f"{is_large.sum():,}." + " --no-group counts the rows." * (persons is not None)
        )
    tiny = np.flatnonzero(~is_large)
    if len(tiny):
        some = f"{[names[site] for site in tiny[:20]]}" + " and others" * (len(tiny) > 20)
        notes.append(
            f"The sites {some} have under {enough} each, too few for a member. Their "
            f"{np.isin(sites, tiny).sum():,} samples are taken without labels."
        )
    large = np.flatnonzero(is_large)
    renumbered = np.where(np.isin(sites, large), large.searchsorted(sites), UNKNOWN)
    return renumbered, [names[site] for site in large]
