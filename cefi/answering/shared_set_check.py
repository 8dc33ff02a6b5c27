"""Signs that a shared set is too poor to cooperate on, which a device can read alone."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from cefi.answering.familiarity import some_records
from cefi.core.storage import Array
from cefi.methods.rules import as_array
from cefi.protocol.method import Method
from cefi.protocol.peers import Peers

FEWEST_A_CLASS = 20  # shared samples
MOST_UNCOVERED = 0.25  # of a device's data, in classes that the shared set is short of


def faults_of_shared_set(method: Method, name: str) -> Iterator[str]:
    """Yields a sentence for each fault. `name` is that of the device."""
    node, classes = method.node, len(method.node.classes)
    if node.shared_size < FEWEST_A_CLASS * classes:
        yield (
            f"the shared set has {node.shared_size} samples for {classes} classes, and cooperation "
            f"needs about {FEWEST_A_CLASS} a class"
        )
        return
    # Samples of classes that a device lacks only add to what it sees of its own.
    own = as_array(node.class_counts / node.class_counts.sum())
    pooled = method.assumed_counts(None, Peers.none(node))
    expected = np.minimum(own, pooled / pooled.sum())
    if node.me.has_records:  # a class that the model misses anywhere is no fault of the set
        expected = np.minimum(expected, _shares_found(node.spread(some_records(node.me)[1])))
    is_rare = _shares_found(node.shared_logits) < expected / 2
    if own[is_rare].sum() > MOST_UNCOVERED:
        rare = [node.classes[place] for place in np.flatnonzero(is_rare)]
        yield f"the model of {name} finds the classes {rare} too seldom in the shared set"


def _shares_found(logits: Tensor) -> Array:
    return as_array(logits.argmax(1).bincount(minlength=logits.shape[1])) / len(logits)
