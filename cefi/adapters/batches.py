"""Samples in whatever holds them: arrays, lists, frames, sparse matrices, or a mapping of those."""

import hashlib
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler

from cefi.core.errors import CefiError
from cefi.core.rows import digest_of_row

LABEL_KEYS = ("labels", "label")
WIDE = 4096  # columns, from which a sparse row is digested as it is stored


def count(inputs: Any) -> int:
    if isinstance(inputs, Mapping):
        if len(sizes := set(map(count, inputs.values()))) != 1:
            raise CefiError("each value in a mapping of inputs needs a row for each sample")
        return sizes.pop()
    if sparse.issparse(inputs):
        return int(inputs.shape[0])
    is_single = isinstance(inputs, str | bytes) or getattr(inputs, "shape", None) == ()
    if is_single or not (isinstance(inputs, Sized) and hasattr(inputs, "__getitem__")):
        raise CefiError(
            f"inputs must be a batch of samples, such as an array, a frame or a list, and not a "
            f"{type(inputs).__name__}"
        )
    return len(inputs)


def sliced(inputs: Any, rows: slice) -> Any:
    if isinstance(inputs, Mapping):
        return {name: sliced(values, rows) for name, values in inputs.items()}
    # Some sparse formats cannot be sliced, and pandas slices some indices by label.
    return (inputs.tocsr() if sparse.issparse(inputs) else getattr(inputs, "iloc", inputs))[rows]


def in_batches(inputs: Any, size: int) -> Iterator[Any]:
    """Yields batches. The last has two rows or more, for a model that calls `squeeze`."""
    total, inputs = count(inputs), inputs.tocsr() if sparse.issparse(inputs) else inputs
    starts = range(0, max(1, total - (size > 1)), size)
    return (sliced(inputs, slice(a, b)) for a, b in zip(starts, [*starts[1:], total], strict=True))


def first(inputs: Any, size: int) -> Any:
    return sliced(inputs, slice(size))


def every(inputs: Any, step: int) -> Any:
    return sliced(inputs, slice(None, None, step))


def picked(inputs: Any, rows: list[int]) -> Any:
    """Gives the samples at these places, held as `inputs` are."""
    if isinstance(inputs, Mapping):
        return {name: picked(values, rows) for name, values in inputs.items()}
    if hasattr(inputs, "to_pandas") and hasattr(inputs, "take"):  # pyarrow's
        return inputs.take(rows)
    if not hasattr(inputs, "shape"):
        return [inputs[row] for row in rows]
    return (inputs.tocsr() if sparse.issparse(inputs) else getattr(inputs, "iloc", inputs))[rows]


def digests(inputs: Any) -> Iterator[bytes]:
    """Yields a digest of each row."""
    if isinstance(inputs, Mapping):
        parts = zip(*(digests(inputs[name]) for name in sorted(inputs)), strict=True)
        yield from (hashlib.sha256(b"".join(part)).digest() for part in parts)
        return
    for batch in in_batches(inputs, 256):
        if sparse.issparse(batch) and batch.shape[1] > WIDE:
            cells = sparse.lil_matrix(batch)
            yield from map(digest_of_row, zip(cells.rows, cells.data, strict=True))
            continue
        if isinstance(batch, Tensor):
            batch = batch.detach().to_dense().cpu().float()
        batch = batch.toarray() if sparse.issparse(batch) else batch
        batch = batch.to_pandas() if hasattr(batch, "to_pandas") else batch
        yield from map(digest_of_row, batch.to_numpy() if hasattr(batch, "to_numpy") else batch)


def labelled(data: Any) -> tuple[Any, Any]:
    """`(inputs, labels)`, from such a pair or from torch's loader or data set."""
    if isinstance(data, DataLoader | Dataset):
        data = _loaded(data)
    if not (isinstance(data, tuple | list) and len(data) == 2 and data[1] is not None):
        raise CefiError("data must be (inputs, labels), or a DataLoader that gives both")
    return data[0], data[1]


def maybe_labelled(data: Any) -> tuple[Any, Any]:
    """Gives the inputs, and the labels or None, from a pair, a loader or bare inputs."""
    if isinstance(data, DataLoader | Dataset):
        return _loaded(data)
    is_pair = isinstance(data, tuple | list) and len(data) == 2
    return (data[0], data[1]) if is_pair else (data, None)


def unlabelled(inputs: Any, is_ordered: bool = False) -> Any:
    """A loader's inputs, and any others as they are. Queries are ordered: answers go by place."""
    if not isinstance(inputs, DataLoader | Dataset):
        return inputs
    is_shuffled = isinstance(getattr(inputs, "sampler", None), RandomSampler)
    if is_ordered and (is_shuffled or getattr(inputs, "drop_last", False)):
        raise CefiError("a DataLoader of queries must neither shuffle nor drop its last batch")
    return _loaded(inputs)[0]


def _loaded(source: "DataLoader[Any] | Dataset[Any]") -> tuple[Any, Any]:
    """Reads a loader or a data set into memory, as its inputs and its labels."""
    loader = source if isinstance(source, DataLoader) else DataLoader(source, 256)
    if not (pairs := list(map(_parted, loader))):
        raise CefiError("the DataLoader gives no samples")
    inputs, labels = zip(*pairs, strict=True)
    return _joined(inputs), None if labels[0] is None else _joined(labels)


def _parted(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in LABEL_KEYS if key in batch), None)
        return {key: values for key, values in batch.items() if key not in LABEL_KEYS}, labels
    if not isinstance(batch, tuple | list) or isinstance(batch[0], str):
        return batch, None
    if len(batch) > 2:
        raise CefiError(
            f"the DataLoader gives {len(batch)} parts, and not (inputs, labels). If the model "
            "takes several inputs, let it give a mapping of their names, and of 'labels'."
        )
    return batch[0], batch[1] if len(batch) > 1 else None


def _joined(parts: Any) -> Any:
    if isinstance(parts[0], Mapping):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    if not isinstance(parts[0], Tensor):
        return [sample for part in parts for sample in part]
    if len({part.shape[1:] for part in parts}) > 1:
        raise CefiError("the DataLoader's batches differ in shape; pad them all to one length")
    return torch.cat(list(parts))
