"""The made-up shared set for a device with a model, and no rows that show its columns' types."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from cefi.adapters import calls
from cefi.adapters.estimators import Transforms
from cefi.adapters.made_up.columns import decoded
from cefi.adapters.made_up.units import Union
from cefi.adapters.model import AdaptedModel


def shared_set_without_data(union: Union, model: AdaptedModel, names: Sequence[str] | None) -> Any:
    """A frame of the columns `names`, or without those an array. What nobody has sent is 0."""
    columns = list(names or union.parts[0].kinds)
    table = union.seen_from(None).reindex(columns=columns, fill_value=0)
    words = list(_categories([model.head, getattr(model.tail, "__self__", None)]))
    for name in map(str, table):
        if union.kinds.get(name) == "words":
            table[name] = decoded(table[name], words)
        elif union.kinds.get(name) == "times":
            table[name] = pd.to_datetime(table[name].round(), unit="s")
    return table if names else calls.numeric(table.to_numpy())


def _categories(part: Any) -> Iterator[Any]:
    """The words that scikit-learn's encoders within a model know."""
    if isinstance(part, BaseEstimator | Transforms):
        for known in vars(part).get("categories_", ()):
            yield from known
        part = list(vars(part).values())
    if isinstance(part, list | tuple):
        for inner in part:
            yield from _categories(inner)
