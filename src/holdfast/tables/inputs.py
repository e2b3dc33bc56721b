"""Whatever Python callers pass as X, and columns found by name."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from holdfast.base.groups import Codes
from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError, listing, suggestion

# A DataFrame with text for column names, or a CSR matrix.
Table = Any
# One column's name, several, or none.
Names = str | Iterable[str] | None

# Floats, which pandas would use beside a blank, cannot tell long codes apart.
_WHOLE_NUMBERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def as_pandas(values: Any) -> Any:
    """A frame or a column of polars, or of Arrow, as that of pandas. Anything else as it is."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    if hasattr(values, "collect_schema"):
        values = values.lazy().collect()
    found = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pa.Table) or hasattr(values, "collect_schema"):
        return with_whole_numbers(found, values)
    return found.rename(None) if isinstance(found, pd.Series) and found.name == "" else found


def with_whole_numbers(table: pd.DataFrame, source: Any) -> pd.DataFrame:
    """`source` is the table of Arrow or polars that it was made from."""
    for name in table.columns.drop_duplicates(keep=False):
        if isinstance(name, str) and table[name].dtype == np.float64 and table[name].hasnans:
            column = source[name] if isinstance(source, pa.Table) else source[name].to_arrow()
            if column.type in _WHOLE_NUMBERS:
                table[name] = column.to_pandas(types_mapper=_WHOLE_NUMBERS.get).array
    return table


def as_table(data: Any, read: Collection[str] | None = None) -> Table:
    """To predict from the columns `read`, it needs no rows, and other names may repeat."""
    data, fewest = as_pandas(data), int(read is None)
    if isinstance(data, pd.DataFrame):
        table = data.set_axis([str(name) for name in data.columns], axis=1)
        table = without_unused_twins(table, read) if read else table
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()].unique()
            raise HoldfastError(f"More than one column is called {listing(repeated)}. Rename them.")
        if len(table) < fewest:
            raise HoldfastError("The table has no rows.")
        return table
    checks = {"ensure_all_finite": False, "ensure_min_samples": fewest}
    if sparse.issparse(data):
        return sparse.csr_array(check_array(data, accept_sparse="csr", dtype=np.float64, **checks))
    array = check_array(on_host(data), dtype=None, **checks)
    return pd.DataFrame(array, columns=array_names(array.shape[1]))


def take_rows(data: Any, rows: Codes) -> Any:
    """Of a table, a column, a matrix, or anything else that can `take` rows by position."""
    return data[rows] if sparse.issparse(data) or isinstance(data, np.ndarray) else data.take(rows)


def without_unused_twins(table: pd.DataFrame, used: Collection[str]) -> pd.DataFrame:
    if not table.columns.has_duplicates:
        return table
    is_used = table.columns.map(loose).isin(list(map(loose, used)))
    return table.loc[:, is_used | ~table.columns.duplicated(keep=False)]


def check_row_order(**inputs: Any) -> None:
    """One index in two orders has two readings: aligning would be wrong after a `reset_index`."""
    for name, values in list(inputs.items()):
        if isinstance(values, Mapping):
            inputs |= {f"{name}[{key!r}]": column for key, column in values.items()}
    indexed = [(n, v.index) for n, v in inputs.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for (first, order), (name, index) in combinations(indexed, 2):
        if len(index) == len(order) and not index.equals(order) and set(index) == set(order):
            raise HoldfastError(
                f"{first} and {name} have the same index in another order. To pair their rows by "
                f"index, pass {name}.loc[{first}.index]; to pair them by position, reset both."
            )


def on_host(values: Any) -> Any:
    """A tensor, on any device, as an array. Anything else as it is."""
    if not hasattr(values, "detach") or has_names(values) or isinstance(values, pd.Series):
        return values
    # NumPy has no bfloat16.
    is_half = values.is_floating_point() and values.element_size() < 4
    return (values.float() if is_half else values).detach().cpu().numpy()


def array_names(width: int) -> list[str]:
    return [f"x{number}" for number in range(width)]


def has_names(data: Any) -> bool:
    return hasattr(data, "collect_schema") or hasattr(data, "columns")


def respell(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Rename each column that differs from one of `names` only in case or padding.

    A level of the index that has one of them becomes a column too.
    """
    wanted = set(names)
    if levels := wanted.intersection(table.index.names).difference(table.columns):
        table = table.assign(**{n: table.index.get_level_values(n).array for n in sorted(levels)})
    if not (absent := {loose(name): name for name in wanted - set(table.columns)}):
        return table
    spare = [column for column in table.columns if column not in wanted]
    keys = pd.Series([loose(column) for column in spare], index=spare, dtype=object)
    unique = keys[~keys.duplicated(keep=False)]
    return table.rename(columns={old: absent[key] for old, key in unique.items() if key in absent})


def require(table: pd.DataFrame, names: Iterable[str], purpose: str) -> None:
    """`purpose` completes "The data has no column 'age', which ..."."""
    absent = [name for name in names if name not in table.columns]
    if absent:
        hint = suggestion(absent[0], table.columns)
        raise HoldfastError(f"The data has no column {listing(absent)}, which {purpose}. {hint}")


def select(table: pd.DataFrame, names: Sequence[str], purpose: str) -> pd.DataFrame:
    if not names or not any(table.shape):
        return pd.DataFrame(index=table.index, columns=list(names))
    table = respell(as_table(table, names), names)
    require(table, names, purpose)
    return table[list(names)]


def nuisance_columns(
    graph: CausalGraph,
    table: Table,
    attributes: Any,
    env: Any,
    causes: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> dict[str, pd.Series]:
    """Each attribute, cause and origin, and the environment, from beside X or else within it."""
    taken = {loose(name) for name in (graph.label, *graph.nuisances)}
    if twice := [name for name in causes if loose(name) in taken]:
        raise HoldfastError(
            f"{listing(twice)} is named as a cause, but is the label, an attribute or the "
            "environment. Give it one role."
        )
    rows = table.shape[0]
    columns = side_columns(attributes, graph, rows, [*causes, *origins])
    if env is not None and graph.env is not None:
        columns[graph.env] = as_series(env, graph.env, rows)
    inside = [name for name in (*graph.nuisances, *causes, *origins) if name not in columns]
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
    declared = [*graph.nuisances, *extra]
    if attributes is None:
        return {}
    if isinstance(attributes := as_pandas(attributes), Mapping | pd.DataFrame):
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
    return {name: as_series(values, name, rows) for name, values in columns.items()}


def as_series(values: Any, name: str, rows: int) -> pd.Series:
    if isinstance(values := as_pandas(values), pd.Categorical):
        values = pd.Series(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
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


def loose(name: str) -> str:
    """Also with any kind of space, such as a line break in a header, and ü as two characters."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def as_names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(
        dict.fromkeys(map(str, [names] if isinstance(names, str | int | os.PathLike) else names))
    )


def from_records(X: Any, names: Sequence[str]) -> Any:
    """Those as a DataFrame, as is a dict of columns. Anything else as it is.

    A key that some rows lack is blank there. No rows at all have the columns `names`.
    """
    # One layout of sparse matrix is a dict too.
    if sparse.issparse(X):
        return X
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
