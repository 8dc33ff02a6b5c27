"""The usual range of each column of a table, by which a far-out query's odd column is named."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from cefi.adapters import batches, frames
from cefi.core.storage import Array
from cefi.protocol.messages import Tensors, as_kind, under

KIND = "column_ranges"
MOST_ROWS, MOST_COLUMNS = 2000, 4096
ODD = 2  # times a column's reach, from which a value is named


@dataclass(frozen=True)
class ColumnRanges:
    """Nearly all of a column's values lie within `reach` of `centre`. A column of words has NaN.

    Both are rounded coarsely, so that neither is a record's value.
    """

    centre: Array
    reach: Array

    @classmethod
    def fit(cls, *tables: Any) -> Self | None:
        """Learns from the first rows of these inputs, if they are tables of one width."""
        parts = [_numbers(batches.first(table, MOST_ROWS)) for table in tables]
        found = [part for part in parts if part is not None]
        if len(found) < len(parts) or len({part.shape[1] for part in found}) > 1:
            return None
        values = pd.DataFrame(np.vstack(found)).replace([np.inf, -np.inf], np.nan)
        centre = values.median()
        reach = (values - centre).abs().quantile(0.99).to_numpy()
        # A column that hardly ever varies is measured by its own size.
        reach = np.where(reach > 0, reach, centre.abs().clip(lower=1))
        reach = np.exp2(np.ceil(np.log2(reach)))
        return cls(np.round(centre.to_numpy() / reach) * reach, reach)

    @classmethod
    def of(cls, kept: Tensors) -> Self | None:
        found = under(KIND, kept)
        return cls(found["centre"].numpy(), found["reach"].numpy()) if found else None

    def tensors(self) -> Tensors:
        return as_kind(KIND, {name: torch.tensor(values) for name, values in vars(self).items()})

    def odd_columns(self, table: Any) -> list[str | None]:
        """Names each row's furthest column, if that lies well outside its range."""
        values = _numbers(table)
        if values is None or values.shape[1] != len(self.reach):
            return [None] * batches.count(table)
        distances = np.nan_to_num(np.abs(values - self.centre) / self.reach)
        names = frames.columns_of(table) or [str(place) for place in range(values.shape[1])]
        return [names[row.argmax()] if row.max() > ODD else None for row in distances]


def _numbers(inputs: Any) -> Array | None:
    """Gives a table's values, with NaN for those that are no numbers. Other inputs give None."""
    table = frames.as_pandas(inputs.detach().cpu() if torch.is_tensor(inputs) else inputs)
    is_dense = isinstance(table, pd.DataFrame | np.ndarray | torch.Tensor)
    if not is_dense or table.ndim != 2 or table.shape[1] > MOST_COLUMNS:
        return None
    table = pd.DataFrame(
        table.double().numpy() if torch.is_tensor(table) else table
    ).infer_objects()
    values = np.full(table.shape, np.nan)
    are_numbers = [kind.kind in "biuf" for kind in table.dtypes]
    values[:, are_numbers] = table.loc[:, are_numbers].to_numpy(float, na_value=np.nan)
    return values
