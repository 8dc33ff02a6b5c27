"""Made-up samples that a model can answer, in place of the real ones that they are drawn from."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from cefi.adapters import batches, calls, frames
from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS

SOURCES = 8  # real samples for each dummy, so that no real one can be solved for
MOST_LEVELS, MOST_COLUMNS = 12, 500  # of a table's columns that are taken for codes
BLANK = "none"


def dummies_like(samples: Any, outputs: Callable[[Any], Any]) -> Any:
    """`outputs` runs the model, which shows the columns that it drops."""
    samples = frames.as_pandas(samples)
    if isinstance(samples, Mapping):
        return {name: dummies_like(values, outputs) for name, values in samples.items()}
    size = batches.count(samples)
    count = max(2, size // SOURCES)
    if sparse.issparse(samples):
        pooling = np.arange(count)[:, None] == np.arange(size) % count
        return sparse.csr_matrix(pooling / np.sqrt(SOURCES)) @ samples
    if isinstance(samples, pd.DataFrame):
        return _frame(samples, count, outputs)
    try:
        mixed = _mixed(calls.as_tensor(samples).cpu(), count)
    except (TypeError, ValueError):
        if np.ndim(samples) == 2:
            table = pd.DataFrame(samples).infer_objects()
            return _frame(table, count, lambda rows: outputs(rows.to_numpy())).to_numpy()
        if not all(isinstance(sample, str) for sample in samples):
            raise
        words = _words(pd.Series(list(samples)), count)
        forms: dict[type, Any] = {np.ndarray: np.array(words, object), pd.Series: pd.Series(words)}
        return forms.get(type(samples), words)
    if isinstance(samples, Tensor):
        return mixed
    return list(mixed.numpy()) if isinstance(samples, list) else mixed.numpy()


def _mixed(samples: Tensor, count: int) -> Tensor:
    """Draws from a Gaussian of the samples, within their range. Whole numbers stay whole."""
    rows = samples.float().reshape(len(samples), -1)
    rows = torch.where(rows.isfinite(), rows, rows.nanmedian(0).values.nan_to_num(0, 0, 0))
    weights = torch.randn(count, len(rows), generator=torch.Generator().manual_seed(0))
    mixed = rows.mean(0) + weights @ (rows - rows.mean(0)) / len(rows) ** 0.5
    mixed = mixed.clamp(*rows.aminmax(dim=0))
    mixed = torch.where((rows == rows.round()).all(0), mixed.round(), mixed)
    for k in range(rows.shape[1]) if rows.shape[1] <= MOST_COLUMNS else ():
        if len(levels := rows[:, k].unique()) <= min(MOST_LEVELS, len(rows) // FEWEST_RECORDS):
            mixed[:, k] = levels[(mixed[:, k, None] - levels).abs().argmin(1)]
    return mixed.reshape(count, *samples.shape[1:]).to(samples.dtype)


def _frame(table: pd.DataFrame, count: int, outputs: Callable[[Any], Any]) -> pd.DataFrame:
    numbers = [k for k, kind in enumerate(table.dtypes) if kind.kind in "biuf"]
    made = table.iloc[[0] * count].reset_index(drop=True)
    mixed = _mixed(calls.as_tensor(table.iloc[:, numbers]).double(), count) if numbers else None
    worded: list[int] = []
    for k, (_, column) in enumerate(table.items()):
        values: Array | list[Any]
        if mixed is not None and k in numbers:
            values = mixed[:, numbers.index(k)].numpy()
        elif column.dtype.kind in "mM":
            values = [column.mean()] * count
        else:
            values, worded = _words(column, count), [*worded, k]
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        made.isetitem(
            k, pd.Series(values).astype("category" if is_category else column.dtype).array
        )
    answers = outputs(made) if worded else []
    for k in worded:
        (blanked := made.copy()).isetitem(k, np.array([BLANK] * count, object))
        with suppress(ValueError):
            made = blanked if np.array_equal(outputs(blanked), answers) else made
    return made


def _words(values: "pd.Series[Any]", count: int) -> list[Any]:
    """Only values that several samples have, or else such words."""
    rng, counts = np.random.default_rng(0), values.value_counts()
    if common := counts.index[counts >= FEWEST_RECORDS].tolist():
        return [common[k] for k in rng.integers(len(common), size=count)]
    found = Counter(word for text in values for word in dict.fromkeys(str(text).split()))
    words = [word for word, times in found.items() if times >= FEWEST_RECORDS] or [BLANK]
    return [" ".join(rng.choice(words, 12)) for _ in range(count)]
