"""What a model made of a few shared samples, by which its layers recognise it later.

No digest of weights would do: a head or a tail may be any function.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from cefi.api import calls
from cefi.api.calls import Model
from cefi.protocol.messages import Tensors, as_kind, from_json, to_json

ROWS, MOST_BYTES = 32, 1 << 20
TOLERANCE = 0.02  # of the outputs' spread, which another processor's rounding stays within
KIND = "fingerprint"


def stored(values: Any) -> dict[str, Tensor] | None:
    """Samples as tensors, if they are of a type that `restored` can give back."""
    try:
        if isinstance(values, pd.DataFrame):
            cells = values.astype(object).where(values.notna(), None).to_numpy().tolist()
            dtypes = [str(dtype) for dtype in values.dtypes]
            return _as("frame", from_json([values.columns.tolist(), dtypes, cells]))
        if isinstance(values, Tensor) or sparse.issparse(values):
            form = "tensor" if isinstance(values, Tensor) else "sparse"
            return _as(form, calls.as_tensor(values).cpu())
        if np.asarray(values[:1]).dtype.kind in "biuf":
            return _as("list" if isinstance(values, list) else "array", calls.as_tensor(values))
        form = {np.ndarray: "objects", pd.Series: "series"}.get(type(values), "json")
        return _as(form, from_json(list(values) if form == "json" else values.tolist()))
    except (TypeError, ValueError, RuntimeError):
        return None


def _as(form: str, samples: Tensor) -> dict[str, Tensor]:
    return {"form": from_json(form), "samples": samples}


def restored(kept: Tensors) -> Any:
    form, samples = to_json(kept["form"]), kept["samples"]
    if form == "frame":
        columns, dtypes, cells = to_json(samples)
        frame = pd.DataFrame(cells, columns=columns)
        return frame.astype(dict(zip(columns, dtypes, strict=True)))
    forms: dict[str, Model] = {
        "tensor": lambda tensor: tensor,
        "sparse": lambda tensor: sparse.csr_matrix(tensor.numpy()),
        "array": Tensor.numpy,
        "list": lambda tensor: list(tensor.numpy()),
        "objects": lambda tensor: np.array(to_json(tensor), object),
        "series": lambda tensor: pd.Series(to_json(tensor)),
        "json": to_json,
    }
    return forms[form](samples)


def _outputs(head: Model | None, tail: Model, samples: Any) -> dict[str, Tensor]:
    found = calls.call(head, samples) if head else samples
    outputs = {"features": found, "scores": calls.call(tail, found)}
    return {k: calls.as_rows(v, calls.count(samples), k) for k, v in outputs.items()}


def is_alike(found: Tensor, before: Tensor) -> bool:
    if found.shape != before.shape:
        return False
    found, before = (values.nan_to_num(0, 0, 0).double() for values in (found, before))
    allowed = TOLERANCE * (before - before.mean(0)).norm() + 1e-3 * before.norm()
    return bool((found - before).norm() <= allowed)


def take(head: Model, tail: Model, shared: Any) -> dict[str, Tensor]:
    """Where the inputs cannot be stored, it holds their features, and tells only the tail."""
    samples = calls.first(shared, ROWS)
    for has_head in (True, False):
        samples = samples if has_head else calls.call(head, samples)
        if (kept := stored(samples)) and kept["samples"].nbytes > MOST_BYTES:
            samples = calls.first(samples, max(2, ROWS * MOST_BYTES // kept["samples"].nbytes))
            kept = stored(samples)
        if kept:
            kept |= _outputs(head if has_head else None, tail, samples)
            found = as_kind(KIND, {**kept, "has_head": torch.tensor(has_head)})
            if not difference(head, tail, found):
                return found
    return {}


def difference(head: Model, tail: Model, tensors: Tensors) -> str | None:
    """How the model differs from the one whose fingerprint is among `tensors`, if any is."""
    kept = {k.partition("/")[2]: v for k, v in tensors.items() if k.startswith(f"{KIND}/")}
    if not kept:
        return None
    try:
        found = _outputs(head if kept["has_head"] else None, tail, restored(kept))
    except Exception as error:  # a user's function may raise anything
        return f"it fails on the samples of their fit ({error})"
    for name, part in (("features", "head"), ("scores", "tail")):
        if not is_alike(found[name], kept[name]):
            return f"its {part} gives other {name} than it gave in their fit"
    return None
