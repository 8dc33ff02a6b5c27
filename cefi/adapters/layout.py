"""How what a head gives becomes features, where that is no narrow table of numbers."""

import hashlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from scipy import sparse
from torch import Tensor

from cefi.adapters import batches, calls, frames
from cefi.core.storage import Array

WIDE, MOST_COLUMNS = 512, 2048  # of sparse features, and of those that are kept
MOST_WORDS = 64  # of one column
MOST_ROWS = 5000  # of the shared set, to choose by
SCORES_WIDTH = 256  # to which the scores are repeated, or whitening would pass them over


class Layout(BaseModel, frozen=True):
    """It is chosen on the shared set alone, so it tells nothing of private data.

    Attributes:
        is_unwrapped: whether the features are those of a pipeline within the model.
        words: by a column's place, digests of its common values, which are coded one-hot.
        columns: the commonest of wide and sparse features.
        has_scores: whether the own model's probabilities count among the features. It has often
            found the few that matter among thousands.
    """

    is_unwrapped: bool = False
    words: dict[int, list[str]] | None = None
    columns: list[int] | None = None
    has_scores: bool = False

    @classmethod
    def of(
        cls,
        head: Callable[[Any], Any],
        shared: Any,
        inner: Callable[[Any], Any] | None,
        may_use_scores: bool,
    ) -> Self:
        found, sample = head(batches.first(shared, 2)), batches.first(shared, MOST_ROWS)
        if not _is_wide(found) and _are_numbers(found):
            return cls()
        is_unwrapped = inner is not None and not _are_numbers(found)
        found = inner(head(sample)) if inner and is_unwrapped else head(sample)
        if _is_wide(found):
            rows = np.bincount(found.tocsr().indices, minlength=found.shape[1])
            kept = np.argsort(-rows, kind="stable")[: np.clip((rows > 1).sum(), 1, MOST_COLUMNS)]
            return cls(is_unwrapped=is_unwrapped, columns=sorted(kept), has_scores=may_use_scores)
        if _are_numbers(found):
            return cls(is_unwrapped=is_unwrapped)
        table = _table(found)
        worded = [k for k in range(table.shape[1]) if not _are_numbers(table.iloc[:, [k]])]
        words = {k: _common(table.iloc[:, k]) for k in worded}
        is_blank = len(words) == table.shape[1] and not any(words.values())
        return cls(is_unwrapped=is_unwrapped, words=words, has_scores=is_blank and may_use_scores)

    def numbers(self, found: Any) -> Any:
        if self.columns is not None:
            return found.tocsr()[:, self.columns]
        if self.words is None:
            return found
        table = _table(found)
        plain = table.iloc[:, [k for k in range(table.shape[1]) if k not in self.words]]
        # The last column keeps a table of nothing but free text from having no width.
        coded = [_digests(table.iloc[:, k])[:, None] == [*of, "-"] for k, of in self.words.items()]
        return np.hstack([calls.as_tensor(plain).float().numpy(), *coded])

    def with_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        repeats = repeats_of_scores(logits.shape[1])
        return torch.cat([features, logits.softmax(1).repeat(1, repeats)], 1)


PLAIN = Layout()


def repeats_of_scores(classes: int) -> int:
    return max(1, SCORES_WIDTH // max(1, classes))


def _is_wide(found: Any) -> bool:
    return bool(sparse.issparse(found) and found.shape[1] > WIDE)


def _are_numbers(found: Any) -> bool:
    if sparse.issparse(found):
        return True
    if any(isinstance(kind, pd.CategoricalDtype) for kind in _types(found)):
        return False
    try:
        calls.as_tensor(found)
    except (TypeError, ValueError):
        return False
    return True


def _types(found: Any) -> list[Any]:
    return list(found.dtypes) if isinstance(found, pd.DataFrame) else []


def _table(found: Any) -> pd.DataFrame:
    return pd.DataFrame(frames.as_pandas(found)).infer_objects()


def _digests(values: "pd.Series[Any]") -> Array:
    codes, distinct = values.astype(object).factorize()
    texts = (str(value).removesuffix(".0").encode() for value in distinct)
    return np.take([*(hashlib.sha256(text).hexdigest()[:12] for text in texts), "gap"], codes)


def _common(values: "pd.Series[Any]") -> list[str]:
    """A value that one sample has, such as a name, tells nothing."""
    digests, counts = np.unique(_digests(values), return_counts=True)
    return [str(digests[k]) for k in (-counts).argsort(kind="stable")[:MOST_WORDS] if counts[k] > 1]
