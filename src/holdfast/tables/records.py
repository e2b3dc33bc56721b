"""Rows as a service gets them: a dict, or a list of dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from holdfast.errors import HoldfastError


def from_records(X: Any, names: Sequence[str]) -> Any:
    """Those as a DataFrame, as is a dict of columns. Anything else as it is.

    A key that some rows lack is blank there. No rows at all have the columns `names`.
    """
    if isinstance(X, Mapping):
        if not X or not all(map(pd.api.types.is_list_like, X.values())):
            return pd.DataFrame([X])
        if len({len(column) for column in X.values()}) > 1:
            raise HoldfastError("The columns in the dict differ in length. Give each every row.")
        return pd.DataFrame(dict(X))
    if isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame(list(X)) if X else pd.DataFrame(columns=list(names))
    return X
