"""Row weights: how many rows of the population each row stands for."""

from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError
from holdfast.tables.cells import refuse
from holdfast.tables.inputs import Table, as_series, loose, require, respell
from holdfast.tables.quantities import to_numbers


def read_weights(sample_weight: Any, table: Table) -> tuple[Floats | None, str | None]:
    """From values or a column's name. And the column of the table that holds them, if one does."""
    if sample_weight is None:
        return None, None
    named = table if isinstance(table, pd.DataFrame) else pd.DataFrame()
    if isinstance(name := sample_weight, str):
        require(found := respell(named, [name]), [name], "is named as the weight")
        column = found[name]
        name = next((own for own in named.columns if loose(own) == loose(name)), None)
    else:
        column = as_series(sample_weight, "sample_weight", table.shape[0])
        name = getattr(sample_weight, "name", None)
        is_copy = name in named and np.array_equal(named[name].astype(str), column.astype(str))
        name = name if is_copy else None
    weights = to_numbers(column)
    refuse(column, np.isnan(weights), "a blank weight. Fill it in, or write 0 to leave the row out")
    refuse(column, weights < 0, "a negative weight. Write how many rows each one stands for")
    if not weights.any():
        raise HoldfastError(
            f"The weights in {column.name!r} are all zero. At least one must be above zero."
        )
    return weights / weights.max(), name
