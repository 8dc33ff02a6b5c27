"""A member's labelled rows, and the fairest answers that a fit can give for them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from cefi.adapters import batches
from cefi.api.device import Device
from cefi.core.storage import Array
from cefi.member.store import Served
from cefi.protocol.abilities import LearningAtHome


@dataclass(frozen=True)
class Rows:
    """Labelled rows. `labels` `[N]` are the names of their classes."""

    inputs: Any
    labels: Array

    @classmethod
    def of(cls, device: Device) -> Self | None:
        """The rows that the user has held out, or else the device's data."""
        labelled = device.held_out or device.data
        return cls(labelled[0], np.array(labelled[1])) if labelled else None

    def at(self, places: Array) -> "Rows":
        return Rows(batches.picked(self.inputs, places.tolist()), self.labels[places])

    def keys(self) -> list[tuple[bytes, str]]:
        """What tells each row from others, also among the rows of a retrained model."""
        return list(zip(batches.digests(self.inputs), self.labels.tolist(), strict=True))


@dataclass(frozen=True)
class LeftOut:
    """A fit's probabilities for own rows, each as if the fit had never seen it.

    Attributes:
        places: of these rows among all of `Rows.of` its device.
    """

    places: Array
    rows: Rows
    probabilities: pd.DataFrame

    @classmethod
    @torch.no_grad()
    def of(cls, fit: Served) -> Self | None:
        """None unless its method can tell, and the device still has the rows of that fit."""
        rows, method = Rows.of(fit.device), fit.method
        if not (rows and isinstance(method, LearningAtHome) and fit.has_its_records):
            return None
        if not (found := method.left_out()):
            return None
        probabilities, _, places = (tensor.cpu().numpy() for tensor in found)
        return cls(places, rows.at(places), pd.DataFrame(probabilities, columns=fit.classes))


def as_if_unseen(fit: Served, rows: Rows, answers: pd.DataFrame) -> pd.DataFrame:
    """A fit's plain `answers` for rows, with left-out ones for those that it has learnt from.

    After a retraining, the live fit has seen only some of the new model's rows. A row that it has
    seen, and cannot leave out, gets NaN.
    """
    keys, values = rows.keys(), answers.to_numpy(copy=True)
    if not fit.has_its_records:
        values[:] = np.nan
    elif fit.device.data:
        seen = set(Rows(fit.device.data[0], np.array(fit.device.data[1])).keys())
        values[[key in seen for key in keys]] = np.nan
    if left_out := LeftOut.of(fit):
        known = dict(zip(left_out.rows.keys(), left_out.probabilities.to_numpy(), strict=True))
        for place, key in enumerate(keys):
            values[place] = known.get(key, values[place])
    return pd.DataFrame(values, columns=answers.columns)


def nearest(fit: Served, own: Any, shared: Any) -> Array:
    """For each own row, the place of the shared sample whose features are most like its own."""
    rows, known = (fit.method.node.me.features(part) for part in (own, shared))
    variance = known.var(0)
    scale = (variance + 0.1 * variance.median()).clamp(min=1e-12).rsqrt() * (variance > 0)
    mean = known.mean(0)
    return torch.cdist((rows - mean) * scale, (known - mean) * scale).argmin(1).numpy()
