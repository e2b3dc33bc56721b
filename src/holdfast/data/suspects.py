"""Columns that should not be features: identifiers, and those that give the label away."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from holdfast.data.values import factorize, looks_numeric, to_numbers, typed
from holdfast.groups import Codes

_FEWEST_ROWS, _MOST_ROWS = 40, 5000
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|mrn|no|nr|number|index|row)$)|[a-z]I[Dd]$")
_FEWEST_IN_CLASS = 10
_AGREEMENT = 0.97


class Suspect(NamedTuple):
    column: str
    kind: Literal["identifier", "leak"]

    def __str__(self) -> str:
        if self.kind == "identifier":
            return (
                f"Column {self.column!r} looks like an identifier, which tells nothing of new "
                "rows. Leave it out with --drop."
            )
        return (
            f"Column {self.column!r} gives the label away by itself. If it is not known at the "
            "time of a prediction, it is a leak: leave it out with --drop."
        )


def find_suspects(table: pd.DataFrame, names: Iterable[str], y: Codes) -> Iterator[Suspect]:
    if len(table) < _FEWEST_ROWS:
        return
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    for name in names:
        column = typed(table[name].iloc[rows])
        value = _ordered(column)
        if _identifies(column, value, len(table)):
            yield Suspect(name, "identifier")
        elif _determines(value, y[rows]):
            yield Suspect(name, "leak")


def _ordered(column: pd.Series) -> np.ndarray:
    """Numbers as they are and anything else as codes. NaN or MISSING for a blank."""
    return to_numbers(column) if looks_numeric(column) else factorize(column)[0]


def _identifies(column: pd.Series, value: np.ndarray, rows: int) -> bool:
    named, distinct = _ID_NAME.search(str(column.name)), len(np.unique(value)) / len(value)
    if value.dtype.kind != "f":
        return bool(named) and distinct > 0.5
    if (value % 1).any():
        return False
    # Prices differ in every row too, but they do not count up.
    return distinct > 0.5 if named else distinct == 1 and np.ptp(value) < 2 * rows


def _determines(value: np.ndarray, y: Codes) -> bool:
    """Whether, in the column's order, rows of every class nearly always have a like neighbour.

    A blank is a value here: a date that is filled in for one class only is the commonest leak.
    """
    order = np.argsort(value, kind="stable")
    y, alike = y[order], y[order][1:] == y[order][:-1]
    agrees, rows = np.append(alike, alike[-1]), np.bincount(y)
    large = rows >= _FEWEST_IN_CLASS
    # Each class has one last row, whose neighbour must differ.
    shares = (np.bincount(y, agrees) + 1)[large] / rows[large]
    return bool(large.sum() > 1 and shares.min() >= _AGREEMENT)
