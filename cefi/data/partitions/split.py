"""Cutting a data set into private, shared and evaluation rows. No cut goes through a person."""

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.settings import SplitSettings
from cefi.core.storage import Array
from cefi.data.dataset import UNKNOWN

FEW_PERSONS = "Each person's samples are kept together; in a table, --no-group parts them."


def stratified(labels: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Mark `fraction` of the rows, class by class, leaving each class at least one unmarked."""
    marked = np.zeros(len(labels), bool)
    seen = taken = 0
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        seen += len(rows)
        # Rounding errors carry over, so that many small classes still add up to the fraction.
        count = int(np.clip(round(seen * fraction) - taken, 0, len(rows) - 1))
        marked[rows[:count]] = True
        taken += count
    return marked


def stratified_by_person(
    labels: Array, persons: Array, fraction: float, rng: np.random.Generator
) -> Array:
    """Mark the rows of `fraction` of the persons, leaving each class at least one unmarked.

    A person counts for the rarest class among their rows, so that rare classes get their share.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    person_of = np.unique(persons, return_inverse=True)[1]
    rarest_first = np.lexsort((classes, sizes[classes]))
    firsts = np.unique(person_of[rarest_first], return_index=True)[1]
    is_marked = stratified(classes[rarest_first[firsts]], fraction, rng)
    for lost in np.setdiff1d(classes, classes[~is_marked[person_of]]):
        holders = person_of[classes == lost]
        if is_marked[holders].all():
            is_marked[rng.choice(holders)] = False
    marked: Array = is_marked[person_of]
    return marked


def _marked(
    labels: Array, persons: Array | None, rows: Array, fraction: float, rng: np.random.Generator
) -> Array:
    if persons is None:
        return stratified(labels[rows], fraction, rng)
    return stratified_by_person(labels[rows], persons[rows], fraction, rng)


def strata(labels: Array, sites: Array | None) -> Array:
    """One number for each class at each site, so that a split gives every site its share."""
    if sites is None:
        return labels
    return np.where(labels == UNKNOWN, UNKNOWN, sites * (int(labels.max()) + 1) + labels)


def held_out(
    labels: Array,
    given: Array | None,
    fraction: float,
    notes: list[str],
    persons: Array | None = None,
) -> Array:
    """Mark the data set's own test split, or else one that is the same for every seed."""
    if given is not None:
        return given.astype(bool)
    of_what = "" if persons is None else " of the persons"
    notes.append(f"No test split is given, so a stratified {fraction:.0%}{of_what} is held out.")
    labelled, rng = np.flatnonzero(labels != UNKNOWN), np.random.default_rng(derive(0, "test"))
    is_test = np.zeros(len(labels), bool)
    is_test[labelled] = _marked(labels, persons, labelled, fraction, rng)
    return is_test


def split_rows(
    labels: Array,
    is_test: Array,
    groups: Array | None,
    evaluate_on: str,
    settings: SplitSettings,
    seed: int,
    persons: Array | None = None,
) -> dict[str, Array]:
    """Row numbers under `private`, `shared` and `evaluation`. With `dev`, no test row is used.

    A row with no label joins the shared set, unless its person is in another part.
    """
    train, evaluation = np.flatnonzero(~is_test & (labels != UNKNOWN)), np.flatnonzero(is_test)
    if evaluate_on == "dev":
        rng = np.random.default_rng(derive(seed, "dev"))
        if groups is None or persons is not None:
            is_dev = _marked(labels, persons, train, settings.dev_fraction, rng)
        else:
            ids = rng.permutation(np.unique(groups[train]))
            is_dev = np.isin(groups[train], ids[: max(1, round(len(ids) * settings.dev_fraction))])
        train, evaluation = train[~is_dev], train[is_dev]
    rng = np.random.default_rng(derive(seed, "shared"))
    is_shared = _marked(labels, persons, train, settings.shared_fraction, rng)
    unlabelled = np.flatnonzero(labels == UNKNOWN)
    if persons is not None:
        elsewhere = np.setdiff1d(persons[labels != UNKNOWN], persons[train[is_shared]])
        unlabelled = unlabelled[~np.isin(persons[unlabelled], elsewhere)]
    shared = rng.permutation(np.concatenate([train[is_shared], unlabelled]))
    if len(shared) < 2 or not len(evaluation):
        remedy = "Use more data, or raise split.shared_fraction."
        raise CefiError(
            f"the split leaves {len(shared)} shared and {len(evaluation)} evaluation samples; "
            f"it needs 2 and 1. {remedy if persons is None else FEW_PERSONS}"
        )
    return {"private": train[~is_shared], "shared": shared, "evaluation": evaluation}
