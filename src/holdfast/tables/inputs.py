"""Whatever Python callers pass as X, and columns found by name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError, listing, suggestion

# A DataFrame with text for column names, or a CSR matrix.
Table = Any
# One column's name, several, or none.
Names = str | Iterable[str] | None


def as_table(data: Any) -> Table:
    if not isinstance(data, pd.DataFrame) and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame):
        table = data.set_axis([str(name) for name in data.columns], axis=1)
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()].unique()
            raise HoldfastError(f"More than one column is called {listing(repeated)}. Rename them.")
        if len(table) == 0:
            raise HoldfastError("The table has no rows.")
        return table
    if sparse.issparse(data):
        return sparse.csr_array(
            check_array(data, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        )
    array = check_array(data, dtype=None, ensure_all_finite=False)
    return pd.DataFrame(array, columns=array_names(array.shape[1]))


def on_host(values: Any) -> Any:
    """A tensor, on any device, as an array. Anything else as it is."""
    return values.detach().cpu().numpy() if hasattr(values, "detach") else values


def array_names(width: int) -> list[str]:
    return [f"x{number}" for number in range(width)]


def has_names(data: Any) -> bool:
    return hasattr(data, "columns")


def respell(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Rename each column that differs from one of `names` only in case or padding."""
    wanted = set(names)
    absent = {_loose(name): name for name in wanted - set(table.columns)}
    spare = [column for column in table.columns if column not in wanted]
    keys = pd.Series([_loose(column) for column in spare], index=spare, dtype=object)
    unique = keys[~keys.duplicated(keep=False)]
    return table.rename(columns={old: absent[key] for old, key in unique.items() if key in absent})


def require(table: pd.DataFrame, names: Iterable[str], purpose: str) -> None:
    """`purpose` completes "The data has no column 'age', which ..."."""
    absent = [name for name in names if name not in table.columns]
    if absent:
        hint = suggestion(absent[0], table.columns)
        raise HoldfastError(f"The data has no column {listing(absent)}, which {purpose}. {hint}")


def guide_columns(
    graph: CausalGraph,
    table: Table,
    attributes: Any,
    env: Any,
    causes: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> dict[str, pd.Series]:
    """Each attribute, cause and origin, and the environment, from beside X or else within it."""
    taken = {_loose(name) for name in (graph.label, *graph.guides)}
    if twice := [name for name in causes if _loose(name) in taken]:
        raise HoldfastError(
            f"{listing(twice)} is named as a cause, but is the label, an attribute or the "
            "environment. Give it one role."
        )
    rows = table.shape[0]
    columns = side_columns(attributes, graph, rows, [*causes, *origins])
    if env is not None and graph.env is not None:
        columns[graph.env] = _series(env, graph.env, rows)
    inside = [name for name in (*graph.guides, *causes, *origins) if name not in columns]
    table = pd.DataFrame() if sparse.issparse(table) else respell(table, inside)
    if inside and list(table.columns) == array_names(table.shape[1]):
        raise HoldfastError(
            f"X has no column {listing(inside)}. Where X has no column names, pass the values "
            "beside it, as attributes= and env=."
        )
    drawn = 'is an attribute or the environment (in a graph, mark hidden nodes observed="no")'
    require(table, [name for name in inside if name in causes], "is named as a cause")
    require(table, [name for name in inside if name in origins], "is named as subject or time")
    require(table, inside, drawn)
    return columns | {name: table[name] for name in inside}


def side_columns(
    attributes: Any, graph: CausalGraph, rows: int, extra: Sequence[str] = ()
) -> dict[str, pd.Series]:
    """The columns passed beside X: a table or mapping by name, or the one attribute by itself."""
    declared = [*graph.guides, *extra]
    if attributes is None:
        return {}
    if isinstance(attributes, Mapping | pd.DataFrame):
        columns = {str(name): values for name, values in attributes.items()}
    elif len(names := graph.attributes or extra) == 1:
        columns = {names[0]: attributes}
    else:
        raise HoldfastError(
            "Pass attributes= as a DataFrame whose columns are the declared attributes and causes: "
            f"{listing([*graph.attributes, *extra]) or 'none so far'}."
        )
    for name in columns:
        if name not in declared:
            hint = suggestion(name, declared) if declared else "Name it in shifts= or causes=."
            raise HoldfastError(f"attributes= has {name!r}, which is not declared. {hint}")
    return {name: _series(values, name, rows) for name, values in columns.items()}


def _series(values: Any, name: str, rows: int) -> pd.Series:
    if not isinstance(values, pd.Series):
        values = np.asarray(
            on_host(values), dtype=object if isinstance(values, list | tuple) else None
        )
    if values.shape not in ((rows,), (rows, 1)):
        raise HoldfastError(
            f"{name!r} must have one value for each of the {rows} rows, but its shape is "
            f"{values.shape}. In cross-validation, pass a DataFrame: a dict is not split."
        )
    flat = values if isinstance(values, pd.Series) else pd.Series(values.ravel()).infer_objects()
    return flat.rename(name)


def _loose(name: str) -> str:
    return name.strip().casefold()


def as_names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(
        dict.fromkeys(map(str, [names] if isinstance(names, str | int | os.PathLike) else names))
    )
