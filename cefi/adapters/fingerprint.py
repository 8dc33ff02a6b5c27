"""What a model made of a few made-up samples, by which its layers recognise it later.

No digest of weights would do: a head or a tail may be any function.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from cefi.adapters import batches, calls
from cefi.adapters.calls import Model
from cefi.adapters.dummy_samples import SOURCES, dummies_like
from cefi.core.errors import CefiError
from cefi.protocol.messages import Tensors, as_kind, from_json, to_json, under

ROWS, MOST_BYTES = 32, 1 << 20
TOLERANCE = 0.02  # of the outputs' spread, which another processor's rounding stays within
KIND = "fingerprint"


class Split(Protocol):
    tail: Model

    def run(self, batch: Any) -> tuple[Any, Any]:
        """What the head gives, and the scores."""


def stored(values: Any) -> Tensors:
    """Samples as tensors, for `restored`."""
    if isinstance(values, Mapping):
        parts = (as_kind(f"parts/{k}", stored(part)) for k, part in enumerate(values.values()))
        return _as("mapping", from_json(list(values))) | {n: v for p in parts for n, v in p.items()}
    if isinstance(values, pd.DataFrame):
        dates = [name for name, kind in values.dtypes.items() if kind.kind in "mM"]
        cells = values.astype(dict.fromkeys(dates, str)).astype(object).to_numpy().tolist()
        return _as("frame", from_json([values.columns.tolist(), [*map(str, values.dtypes)], cells]))
    if sparse.issparse(values):
        cells = values.tocoo()
        table = torch.tensor(np.array([cells.data, cells.row, cells.col]))
        return _as("cells", table) | {"shape": torch.tensor(values.shape)}
    if isinstance(values, Tensor):
        return _as("tensor", values)
    if np.asarray(values[:1]).dtype.kind in "biuf":
        return _as("list" if isinstance(values, list) else "array", calls.as_tensor(values))
    form = {np.ndarray: "objects", pd.Series: "series"}.get(type(values), "json")
    return _as(form, from_json(list(values) if form == "json" else values.tolist()))


def _as(form: str, samples: Tensor) -> dict[str, Tensor]:
    return {"form": from_json(form), "samples": samples}


def restored(kept: Tensors) -> Any:
    form, samples = to_json(kept["form"]), kept["samples"]
    if form == "mapping":
        parts = under("parts", kept)
        return {name: restored(under(str(k), parts)) for k, name in enumerate(to_json(samples))}
    if form == "frame":
        columns, dtypes, cells = to_json(samples)
        frame = pd.DataFrame(cells, columns=columns)
        return frame.astype(dict(zip(columns, dtypes, strict=True)))
    if form == "cells":
        places = samples[1:].long().numpy()
        return sparse.csr_matrix((samples[0].numpy(), places), kept["shape"].tolist())
    forms: dict[str, Callable[[Tensor], Any]] = {
        "tensor": lambda tensor: tensor,
        "sparse": lambda tensor: sparse.csr_matrix(tensor.numpy()),  # of format 2
        "array": Tensor.numpy,
        "list": lambda tensor: list(tensor.numpy()),
        "objects": lambda tensor: np.array(to_json(tensor), object),
        "series": lambda tensor: pd.Series(to_json(tensor)),
        "json": to_json,
    }
    return forms[form](samples)


def _outputs(model: Split, samples: Any, has_head: bool, names: Any) -> dict[str, Tensor]:
    both = model.run(samples) if has_head else (samples, calls.call(model.tail, samples))
    found = dict(zip(("features", "scores"), both, strict=True))
    return {name: calls.as_rows(found[name], batches.count(samples), name) for name in names}


@dataclass(frozen=True)
class Fingerprint:
    """Some samples, and a model's outputs. Without `has_head`, the samples are features."""

    samples: Any
    has_head: bool
    outputs: dict[str, Tensor]

    @classmethod
    def of(cls, tensors: Tensors) -> Self | None:
        if not (kept := under(KIND, tensors)):
            return None
        outputs: dict[str, Tensor] = {
            name: kept[name] for name in ("features", "scores") if name in kept
        }
        return cls(restored(kept), bool(kept["has_head"]), outputs)

    def check(self, model: Split, rows: int | None = None) -> None:
        """Refuses a model that differs from the one that it was taken of."""
        if how := self.difference(model, rows):
            raise CefiError(
                f"these layers were fitted to another model than that of {model}: {how}. "
                "A retrained model needs a new fit."
            )

    def difference(self, model: Split, rows: int | None = None) -> str | None:
        """How the model differs from the one that it was taken of, on so many samples."""
        rows = rows or ROWS
        try:
            found = _outputs(model, batches.first(self.samples, rows), self.has_head, self.outputs)
        except CefiError as error:
            return f"it fails on samples like those of their fit ({error})"
        for name, before in self.outputs.items():
            if not _is_alike(found[name], before, rows):
                part = "head" if name == "features" else "tail"
                return f"its {part} gives other {name} than it gave in their fit"
        return None


def _is_alike(found: Tensor, before: Tensor, rows: int) -> bool:
    if found.shape != before[:rows].shape:
        return False
    found, before = (values.nan_to_num(0, 0, 0).double() for values in (found, before))
    allowed = TOLERANCE * (before - before.mean(0)).norm() + 1e-3 * before.norm()
    return bool((found - before[:rows]).norm() <= allowed * (len(found) / len(before)) ** 0.5)


def take(model: Split, shared: Any) -> dict[str, Tensor]:
    """Takes a model's fingerprint, if it answers made-up samples, and twice in the same way."""
    size = 1
    with suppress(TypeError, ValueError):
        size = calls.as_tensor(batches.first(shared, 1)).nbytes
    rows = ROWS if sparse.issparse(shared) else np.clip(MOST_BYTES // max(1, size), 2, ROWS)
    for has_head in (True, False):
        with suppress(TypeError, ValueError, RuntimeError):
            kept = _taken(model, batches.first(shared, SOURCES * int(rows)), has_head)
            fingerprint = Fingerprint.of(kept)
            if fingerprint and not fingerprint.difference(model):
                return kept
    return {}


def _taken(model: Split, sources: Any, has_head: bool) -> dict[str, Tensor]:
    sources = sources if has_head else model.run(sources)[0]
    dummies = dummies_like(
        sources, lambda rows: _outputs(model, rows, has_head, ["scores"])["scores"]
    )
    kept = stored(dummies)
    samples = restored(kept)
    features = model.run(samples)[0] if has_head else None
    has_features = isinstance(features, Tensor) or (
        isinstance(features, np.ndarray) and features.dtype.kind in "biuf"
    )
    outputs = _outputs(model, samples, has_head, ["features"] * has_features + ["scores"])
    return as_kind(KIND, {**kept, **outputs, "has_head": torch.tensor(has_head)})
