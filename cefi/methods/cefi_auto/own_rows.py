"""What the origin's own labelled rows give to a fit: sums to learn from, and rows to judge by."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from cefi.core.thinning import thinned
from cefi.methods.common.discriminant import class_sums, means, scatter
from cefi.protocol.node import Node

ONE_RECORD = 0.05  # of the usual spread within a class, under which a class is one record's copies
FEWEST_JUDGING, MOST_CELLS = 2000, 200_000  # rows that judge a fit; and rows times classes
FOLDS = 4  # as for a model that can be refitted


@dataclass(frozen=True)
class Moments:
    """Of the origin's records in its view, by class.

    Attributes:
        counts: `[K]`. sums: `[K, D]`.
        scatter: `[D, D]`, the sum of squares about each record's own class's mean.
    """

    counts: Tensor
    sums: Tensor
    scatter: Tensor

    @classmethod
    def of(cls, view: Tensor, labels: Tensor, classes: int) -> Self:
        """A class of one record counts as empty, since its mean would be that record."""
        counts, sums = class_sums(view, labels, classes)
        centres = means(counts, sums)
        squares = (view.double() - centres[labels]).square().sum(1, keepdim=True)
        spreads = class_sums(squares, labels, classes)[1][:, 0] / counts.clamp(min=1)
        is_kept = spreads > (ONE_RECORD**2 * squares.mean()).clamp(min=1e-10)
        rows = is_kept[labels]
        kept = scatter(view[rows], labels[rows], centres)
        return cls(counts * is_kept, sums * is_kept[:, None], kept)


@dataclass(frozen=True)
class Judges:
    """Labelled rows of the origin's site, by which it judges its own model and its peers.

    Attributes:
        view: `[N, D]`.
        labels: `[N]`, numbers of the federation's classes.
        own: `[N, C]`, the own model's probabilities as if it had never seen the row, or None if
            there is no model.
        is_stand_in: whether `own` is of a refitted last layer, in place of the model itself.
        are_records: whether the fit has learnt from these rows, so that each must be left out.
        places: `[N]`, among the participant's held-out rows, or else among its records.
    """

    view: Tensor
    labels: Tensor
    own: Tensor | None
    is_stand_in: bool
    are_records: bool
    places: Tensor

    @classmethod
    def of(cls, node: Node, view_of: Callable[[Any], Tensor]) -> Self | None:
        """Gives None if the node has no labelled rows. `view_of` takes inputs to its view."""
        me, classes = node.me, len(node.classes)
        unseen = me.unseen() if me.has_model else None
        if not (rows := unseen or (me.records() if me.has_records else None)):
            return None
        most = max(FEWEST_JUDGING, MOST_CELLS // classes) if unseen else FEWEST_JUDGING
        places = thinned(torch.arange(len(rows.labels)), most).to(node.processor)
        view, labels = view_of(rows.inputs)[places], node.columns[rows.labels[places]]
        if unseen:
            own = node.spread(unseen.logits[places]).double().softmax(1)
            return cls(view, labels, own, False, unseen.are_records, places)
        if not me.has_model:
            return cls(view, labels, None, False, True, places)
        return cls(view, labels, _last_layer(view, labels, classes), True, True, places)


def _last_layer(view: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Gives `[N, C]`, each row's probabilities by a logistic regression on the other folds."""
    x, y = view.cpu().double().numpy(), labels.cpu().numpy()
    folds, found = y.argsort(kind="stable").argsort() % FOLDS, np.zeros((len(y), classes))
    for fold in np.unique(folds):
        is_left_out = folds == fold
        known = np.unique(y[~is_left_out])
        if len(known) < 2:
            found[np.ix_(is_left_out, known)] = 1
            continue
        # scikit-learn warns of a rough fit, and of many classes among few rows.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            layer = LogisticRegression(tol=1e-2).fit(x[~is_left_out], y[~is_left_out])
        found[np.ix_(is_left_out, known)] = layer.predict_proba(x[is_left_out])
    return torch.from_numpy(found).to(view.device)
