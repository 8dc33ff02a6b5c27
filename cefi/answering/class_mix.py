"""The mix of classes that an origin expects among its own queries."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from cefi.adapters.labels import labels_of
from cefi.core.errors import CefiError, unknown
from cefi.core.storage import Array
from cefi.protocol.participant import Label

ClassMix = Literal["own"] | Mapping[Any, float]


def shares_of(mix: ClassMix, classes: Sequence[Label], own_counts: Mapping[str, float]) -> Array:
    """Gives the share of each of `classes`. One that is not named gets none."""
    stated: Any = own_counts if isinstance(mix, str) and mix == "own" else mix
    if not hasattr(stated, "items"):
        raise CefiError(f"class_mix must be 'own', or map classes to their shares, not {mix!r}")
    places, shares = {str(label): k for k, label in enumerate(classes)}, np.zeros(len(classes))
    for label, (_, share) in zip(labels_of(stated.keys()), stated.items(), strict=True):
        if str(label) not in places:
            raise CefiError(f"class_mix has an {unknown('class', str(label), places)}")
        shares[places[str(label)]] = share
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise CefiError("class_mix needs shares of 0 or more, and one above 0")
    return shares
