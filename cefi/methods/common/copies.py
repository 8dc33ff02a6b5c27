"""Which records count in what a member sends. Copies of one record are still one record.

Oversampling repeats a rare class's few records, with or without jitter, or draws points between
them. Counted as many, they would get little noise, and their mean would be a record.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy.spatial.distance import cdist

from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS
from cefi.methods.common.noise import chances_of

NEAR = 0.15  # of the distance at which a record's nearest neighbour is expected
ANCHORS = 512  # records of a class, whose near-copies are looked for
COARSE = 12  # values, up to which a column shows no jitter
WIDEST = 128  # columns; more are projected at random, which keeps the distances
FLAT = 1e-4  # of the greatest singular value, under which a direction is empty
LIKELY = 0.01  # chance twins of a record, from which its copies are taken for other people


def counted(features: Array, labels: Array, digests: Sequence[bytes]) -> Array:
    """The numbers of the rows that count, in an order that does not depend on the rows' own.

    Args:
        features: `[N, D]`, with no gaps.
        digests: of the raw rows, by which one of several near-copies is chosen.
    """
    order = np.argsort(np.array(digests), kind="stable")
    features, labels = features[order], labels[order]
    twins = _first_twins(np.column_stack([labels, features]))
    distinct = np.unique(twins)
    is_kept = np.zeros(len(labels), bool)
    is_kept[distinct[_are_apart(features[distinct], labels[distinct])]] = True

    # In a table of a few coarse columns, many people have the same row.
    repeated = np.flatnonzero(np.bincount(twins) > 1)
    chances = chances_of(features[repeated], features[distinct], own=1)
    is_kept |= np.isin(twins, repeated[len(labels) * chances >= LIKELY])

    for label in np.unique(labels):
        is_own = labels == label
        own = features[distinct[is_own[distinct]]]
        if (is_kept & is_own).sum() < FEWEST_RECORDS or _are_of_few(own, features[distinct]):
            is_kept &= ~is_own
    rows: Array = order[is_kept]
    return rows


def _first_twins(rows: Array) -> Array:
    """`[N]`: for each row, the number of the first that equals it."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), k) for k, row in enumerate(rows + 0.0)])


def _are_apart(features: Array, labels: Array) -> Array:
    """`[N]`: false for a row that lies far nearer to an earlier one than chance would put it."""
    steps = np.diff(np.sort(features[:ANCHORS], axis=0), axis=0)
    fine = ((steps > 0).sum(0) >= COARSE).sum()
    if not fine:
        return np.ones(len(features), bool)
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    points = _evened(features, classes)
    residuals = [points[rows] - np.median(points[rows], 0) for rows in classes]
    radii = np.array([np.median(np.linalg.norm(part, axis=1)) for part in residuals])
    sizes = np.array([len(rows) for rows in classes])
    scatter = sum(part.T @ part for part in residuals) + 1e-12 * np.eye(points.shape[1])
    dimensions = min(fine, np.trace(scatter) ** 2 / (scatter**2).sum())

    is_apart = np.ones(len(points), bool)
    for rows in classes:
        # A class of near-copies has no spread of its own, so a class of like size lends one.
        reach = NEAR * radii[sizes >= len(rows) / 2].max() * len(rows) ** (-1 / dimensions)
        step = ceil(len(rows) / ANCHORS)
        is_near = cdist(points[rows[::step]], points[rows]) < reach
        for place, near in zip(range(0, len(rows), step), is_near, strict=True):
            if is_apart[rows[place]]:
                is_apart[rows[near]] = False
                is_apart[rows[place]] = True
    return is_apart


def _evened(features: Array, classes: list[Array]) -> Array:
    """Puts the columns on one scale. One that may hold nothing but a class's jitter stays small."""
    variances = features.var(0, dtype=float)
    usual = np.median(variances[variances > 0])
    is_still = np.any(
        [np.ptp(features[rows], axis=0) == 0 for rows in classes if len(rows) > COARSE], 0
    )
    variances += usual / 4 * (is_still | (variances == 0))
    points: Array = (features - features.mean(0)) / np.sqrt(variances)
    if points.shape[1] > WIDEST:
        points = points @ np.random.default_rng(0).standard_normal((points.shape[1], WIDEST))
    return points


def _are_of_few(own: Array, everyone: Array) -> bool:
    """Whether a class's distinct rows are a few records, or blends of a few, where there is room
    for many more."""
    if len(own) < FEWEST_RECORDS:
        return len(everyone) >= FEWEST_RECORDS**2
    varies = np.ptp(own, axis=0) > 0
    scale = everyone[:, varies].std(0, dtype=float)
    rank = _rank(own[:ANCHORS, varies] / scale)
    return rank < FEWEST_RECORDS - 1 and _rank(everyone[:ANCHORS, varies] / scale) > rank + 1


def _rank(rows: Array) -> int:
    return int(np.linalg.matrix_rank(rows - rows.mean(0), rtol=FLAT))
