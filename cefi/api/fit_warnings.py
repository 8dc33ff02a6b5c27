"""Signs that a method without a hedge may do worse than Solo, which a device can read alone."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from math import ceil

import numpy as np
from torch import Tensor

from cefi.adapters import batches
from cefi.answering.own_view import OwnView
from cefi.api.participant import Batch, DeviceParticipant
from cefi.core.errors import CefiWarning
from cefi.core.storage import Array
from cefi.methods.rules import as_array
from cefi.protocol.method import Method

FEWEST_A_CLASS = 20  # shared samples
MOST_UNCOVERED = 0.25  # of a device's data, in classes that the shared set is short of
MOST_COPY_LOSS = 0.1  # of accuracy on its own data, from its model to its CO layer
MOST_LOSS = 0.02  # of accuracy against Solo, as estimated
FEWEST_QUERIES, FEWEST_OVERRULED = 30, 3  # to tell anything from
OWN_ROWS = 300
MEASURE = "Measure it with evaluate."


def announce(doubts: Iterable[str]) -> None:
    """From one place, so that Python shows each text once."""
    for doubt in doubts:
        warnings.warn(doubt, CefiWarning, stacklevel=1)


def about_shared_set(method: Method, me: DeviceParticipant, counts: Array) -> Iterator[str]:
    """`counts` are in proportion to the federation's classes."""
    node, classes = method.node, len(method.node.classes)
    if node.shared_size < FEWEST_A_CLASS * classes:
        yield (
            f"the shared set has {node.shared_size} samples for {classes} classes, and cooperation "
            f"needs about {FEWEST_A_CLASS} a class"
        )
        return
    # Samples of classes that a device lacks only add to what it sees of its own.
    own = as_array(node.class_counts / node.class_counts.sum())
    expected = np.minimum(own, counts / counts.sum())
    if sample := _own_sample(me):  # a class that the model misses anywhere is no fault of the set
        expected = np.minimum(expected, _shares_found(node.spread(me.logits(sample[0]))))
    is_rare = _shares_found(node.shared_logits) < expected / 2
    if own[is_rare].sum() > MOST_UNCOVERED:
        rare = [node.classes[place] for place in np.flatnonzero(is_rare)]
        yield f"the model of {me.device} finds the classes {rare} too seldom in the shared set"
    elif (loss := _copy_loss(method, me, sample)) > MOST_COPY_LOSS:
        yield (
            f"on its own data, the layers of {me.device} are {loss:.2f} less accurate than the "
            "model that they copy, so the shared set is unlike those data, or training too brief"
        )


def _own_sample(me: DeviceParticipant) -> tuple[Batch, Tensor] | None:
    if not me.device.data:
        return None
    records = me.records()
    step = ceil(len(records.labels) / OWN_ROWS)
    return me.seen(batches.every(records.inputs, step), with_logits=True), records.labels[::step]


def _shares_found(logits: Tensor) -> Array:
    return as_array(logits.argmax(1).bincount(minlength=logits.shape[1])) / len(logits)


def _copy_loss(method: Method, me: DeviceParticipant, sample: tuple[Batch, Tensor] | None) -> float:
    if not sample or (copy := method.imitation(sample[0])) is None:
        return 0
    (batch, labels), copy = sample, copy[:, method.node.columns]
    is_held = me.class_counts.to(copy) > 0
    model_right, copy_right = (
        (logits.where(is_held, -np.inf).argmax(1) == labels).float().mean().item()
        for logits in (me.logits(batch), copy)
    )
    return model_right - copy_right


def about_answers(view: OwnView, position: int, names: Mapping[int, str]) -> Iterator[str]:
    """No text holds a figure, which would make it a new warning with every batch."""
    losses, labels = view.losses(), view.answer.scores.argmax(axis=1)
    is_overruled = losses > 0
    if losses.mean() <= MOST_LOSS or is_overruled.sum() < FEWEST_OVERRULED:
        return
    backing = {
        member: (as_array(logits).argmax(axis=1) == labels)[is_overruled].mean()
        for member, logits in view.answer.logits.items()
    }
    backers = [member for member, share in backing.items() if share > 0.5]
    remedy = "lean=True gives that model more say."
    if len(backers) == 1 and backers != [position] and backing[backers[0]] > 0.8:
        peer = names.get(backers[0], f"at position {backers[0]}")
        remedy = f"Most of those answers come from the device {peer}, which `absent` can leave out."
    yield (
        f"the federation often overrules the model of device {names[position]} among the classes "
        f"that it knows, so cooperation may be worse than Solo. {MEASURE} {remedy}"
    )


def about_class_mix(view: OwnView) -> Iterator[str]:
    foreign = 1 - view.known
    shares = [foreign[scores.argmax(axis=1)].mean() for scores in (view.answer.scores, view.vote)]
    if shares[0] > MOST_LOSS and max(shares) < view.shares @ foreign / 2:
        yield (
            "these queries look mostly of the origin's own classes, on which its own model may do "
            f"better, since the federation expects all classes. {MEASURE} class_mix='own' states "
            "that mix."
        )
