"""Class names and labels, as users hold them and as they get them back."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.protocol.participant import Label


def labels_of(values: Iterable[Any], classes: Sequence[Label] | None = None) -> list[Label]:
    """Plain strings and integers, out of numpy's, torch's and pandas'.

    They may stand in one column, or be one-hot in the order of `classes`.
    """
    values = values.detach().cpu().numpy() if isinstance(values, Tensor) else values
    rows = np.asarray(values).tolist() if hasattr(values, "columns") else list(values)
    if rows and np.ndim(rows[0]):
        rows = _from_columns(np.array(rows, object), classes)
    plain = (value.item() if hasattr(value, "item") else value for value in rows)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in plain)
    return [value if isinstance(value, int) else str(value) for value in whole]


def _from_columns(table: Any, classes: Sequence[Label] | None) -> list[Any]:
    if table.shape[1:] == (1,):
        return list(table[:, 0])
    names = range(table.shape[-1]) if classes is None else classes
    is_one_hot = table.shape[1:] == (len(names),) and ((table == 1).sum(1) == 1).all()
    if not (is_one_hot and ((table == 0) | (table == 1)).all()):
        raise CefiError(
            f"the labels have the shape {list(table.shape)}. Give one label for each sample, or "
            "one-hot rows with a column for each class."
        )
    return [names[place] for place in (table == 1).argmax(1)]


def in_own_terms(classes: Sequence[Label], own: Sequence[Label]) -> list[Label]:
    """The federation's classes, in the type of a device's own: 3 may be "3" at another."""
    if not own:
        return list(classes)
    named = {str(label): label for label in own}
    if all(isinstance(label, str) for label in own):
        return [str(label) for label in classes]
    are_numbers = all(type(label) is int for label in own)

    def converted(label: Label) -> Label:
        is_number = str(label).removeprefix("-").isdecimal() and str(int(label)) == label
        return int(label) if are_numbers and is_number else label

    return [named.get(str(label), converted(label)) for label in classes]
