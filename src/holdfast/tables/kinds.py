"""A column's kind: the one that the user gives it, or else the one that its values suggest."""

import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from holdfast.errors import HoldfastError, one_of, warn
from holdfast.tables.cells import distinct, is_declared
from holdfast.tables.dates import date_format
from holdfast.tables.inputs import Table, require, respell
from holdfast.tables.quantities import looks_numeric, to_numbers, typed

KINDS = ("number", "category", "date")

_NAMES_SHOWN = 40


def checked_types(types: object) -> dict[str, str]:
    if types is None:
        return {}
    if not isinstance(types, Mapping):
        raise HoldfastError(
            f"types maps a column to its kind, as in {{'zip': 'category'}}, not {types!r}."
        )
    for name, kind in types.items():
        if kind in ("text", "image"):
            raise HoldfastError(f"Name {name!r} with --{kind}, not as a type.")
    return {str(name): one_of(kind, KINDS, "column type") for name, kind in types.items()}


def declare_types(table: Table, types: Mapping[str, str], beside: Collection[str] = ()) -> Table:
    """With its columns named as in `types`, and the categories among them declared.

    Those `beside` it need not be in it. Numbers and dates stay as they are written, since a model
    remembers how that was.
    """
    inside = [name for name in types if name not in beside]
    if not isinstance(table, pd.DataFrame) and inside:
        raise HoldfastError("A sparse matrix holds only numbers. Leave out types.")
    if not isinstance(table, pd.DataFrame) or not types:
        return table
    table = respell(table, types).copy(deep=False)
    require(table, inside, "is given a type")
    for name, kind in types.items():
        if kind == "category" and name in table:
            table[name] = as_kind(table[name], kind)
    return table


def warn_of_label_type(types: Mapping[str, str], names: Collection[str]) -> None:
    """For a label of classes, which may go by several `names`."""
    for name in names:
        if types.get(name, "category") != "category":
            warn(
                f"The label {name!r} is read as classes, whatever its type. To predict a number, "
                "use --task regression."
            )


def inferred_kind(column: pd.Series) -> str:
    if is_declared(column):
        return "category"
    column = typed(column)
    if date_format(column):
        return "date"
    return "number" if looks_numeric(column) else "category"


def describe_kinds(kinds: Mapping[str, str]) -> list[str]:
    """Lines that list the columns of each kind."""
    lines = []
    for kind in sorted(set(kinds.values()), key=(*KINDS, "text", "image").index):
        names = [name for name in kinds if kinds[name] == kind]
        rest = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        shown = ", ".join(names[:_NAMES_SHOWN]) + rest
        indents: dict[str, Any] = {"initial_indent": f"{kind:10}", "subsequent_indent": " " * 10}
        lines += textwrap.wrap(shown, 86, break_on_hyphens=False, **indents)
    return lines


def as_kind(column: pd.Series, kind: str | None) -> pd.Series:
    """With the pandas type that declares the kind, for a column that is grouped by."""
    if kind == "number":
        return pd.Series(to_numbers(column), column.index, name=column.name)
    if kind == "category":
        distinct(column)  # refuses lists
        return column.astype("category")
    return column
