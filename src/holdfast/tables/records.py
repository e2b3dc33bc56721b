"""Rows as a service gets them: a dict, or a list of dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from holdfast.errors import HoldfastError
from holdfast.tables.inputs import loose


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
        return _from_rows(X, names) if X else pd.DataFrame(columns=list(names))
    return X


def _from_rows(rows: Sequence[Mapping[Any, Any]], names: Sequence[str]) -> pd.DataFrame:
    """Each row's keys are matched by themselves, and its whole numbers stay whole."""
    by_key, keys = {loose(name): name for name in names}, {key for row in rows for key in row}
    renamed = {key: by_key.get(loose(str(key)), key) for key in keys.difference(names)}
    respelt = [
        {key if (name := renamed.get(key, key)) in row else name: row[key] for key in row}
        for row in rows
    ]
    return pd.DataFrame(respelt, dtype=object).infer_objects()
