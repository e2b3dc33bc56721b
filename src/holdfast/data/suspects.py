"""Columns that should not be features: identifiers, leaks, and an undeclared subject or time."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, count
from holdfast.data.spec import Roles
from holdfast.tables.cells import factorize, is_numeric
from holdfast.tables.dates import date_format
from holdfast.tables.quantities import looks_numeric, to_numbers, typed

_FEWEST_ROWS, _MOST_ROWS = 40, 5000
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|ssn|mrn)($|[\W_]))|[A-Za-z]ID$|[a-z]Id$")
_MAYBE_ID_NAME = re.compile(r"(^|[\W_])(key|no|nr|number|code)$", re.IGNORECASE)
_TIME_NAME = re.compile(r"year|day|week|month|time|date", re.IGNORECASE)
_SUBJECT_NAME = re.compile(
    r"(patient|person|subject|participant|user|customer|client|member|student|employee|speaker|"
    r"author|household|account|device|machine|shop|store)[\W_]?(no|nr|nbr|num|number|code|key)?",
    re.IGNORECASE,
)
_MOMENT_NAME = re.compile(r"year|date|timestamp", re.IGNORECASE)
_BIRTH_NAME = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.IGNORECASE)
_FEWEST_SUBJECTS, _LEAST_REPEATED = 10, 0.05
_FEWEST_IN_CLASS = 10
_AGREEMENT = 0.97


class Suspect(NamedTuple):
    column: str
    kind: Literal["identifier", "leak", "subject", "time"]

    def __str__(self) -> str:
        why = {
            "identifier": "looks like an identifier, which tells nothing of new rows. Leave it out "
            "with --drop.",
            "leak": "gives the label away by itself. If it is not known at the time of a "
            "prediction, it is a leak: leave it out with --drop.",
            "subject": "looks like an id with several rows for each value. If new rows will come "
            "from new ones, declare it with --subject, or the estimate will be too good.",
            "time": "looks like a date. If new rows will come later, declare it with --time, or "
            "the estimate will be too good.",
        }
        return f"Column {self.column!r} {why[self.kind]}"


def find_suspects(
    table: pd.DataFrame, names: Iterable[str], y: Codes, roles: Roles
) -> Iterator[Suspect]:
    if len(table) < _FEWEST_ROWS:
        return
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    for name in names:
        column = typed(table[name].iloc[rows])
        value = _ordered(column)
        if roles.subject is None and _is_repeated_id(table[name], value):
            yield Suspect(name, "subject")
        elif _identifies(column, value, len(table)):
            yield Suspect(name, "identifier")
        elif _determines(value, y[rows]) or _is_filled_for_one_class(value, y[rows]):
            yield Suspect(name, "leak")
        elif roles.time is None and _tells_time(column, value):
            yield Suspect(name, "time")
    # Dropping an id does not keep its rows from both sides of a fold.
    for name in roles.drop if roles.subject is None else ():
        if name in table and _is_repeated_id(table[name], np.empty(0)):
            yield Suspect(name, "subject")


def _is_repeated_id(column: pd.Series, sample: np.ndarray) -> bool:
    name = str(column.name).strip()
    if not (_ID_NAME.search(name) or _SUBJECT_NAME.fullmatch(name)) or (sample % 1 > 0).any():
        return False
    codes = factorize(column)[0]
    return _FEWEST_SUBJECTS <= count(codes) <= (1 - _LEAST_REPEATED) * (codes != MISSING).sum()


def _tells_time(column: pd.Series, value: np.ndarray) -> bool:
    name = str(column.name).strip()
    if _BIRTH_NAME.search(name) or len(np.unique(value)) < 3:
        return False
    return bool(_MOMENT_NAME.fullmatch(name) if is_numeric(column) else date_format(column))


def _ordered(column: pd.Series) -> np.ndarray:
    """Numbers as they are and anything else as codes. NaN or MISSING for a blank."""
    return to_numbers(column) if looks_numeric(column) else factorize(column)[0]


def _identifies(column: pd.Series, value: np.ndarray, rows: int) -> bool:
    name, distinct = str(column.name), len(np.unique(value)) / len(value)
    is_number = value.dtype.kind == "f"
    if distinct <= 0.5 or (is_number and (value % 1 > 0).any()):
        return False
    if _ID_NAME.search(name) or distinct < 1:
        return bool(_ID_NAME.search(name))
    if not is_number:
        return not (date_format(column) or column.astype(str).str.contains(r"\S\s\S|/").any())
    # Prices differ in every row too, but they do not count up.
    counts_up = np.ptp(value) < 2 * rows and not _TIME_NAME.search(name)
    return bool(counts_up or _MAYBE_ID_NAME.search(name))


def _determines(value: np.ndarray, y: Codes) -> bool:
    """Whether, in the column's order, rows of every class nearly always have a like neighbour."""
    order = np.argsort(value, kind="stable")
    value, y, classes = value[order], y[order], y.max() + 1
    # Categories have no order, so only rows of one value are neighbours.
    paired = np.full(len(y) - 1, True) if value.dtype.kind == "f" else value[1:] == value[:-1]
    first, alike = y[:-1][paired], (y[1:] == y[:-1])[paired]
    pairs = np.bincount(first, minlength=classes)
    large = pairs >= _FEWEST_IN_CLASS
    # On a scale, each class has one last row, whose neighbour must differ.
    agreeing = np.bincount(first, alike, classes) + (value.dtype.kind == "f")
    return bool(
        paired.mean() > 0.5 and large.sum() > 1 and (agreeing >= _AGREEMENT * pairs)[large].all()
    )


def _is_filled_for_one_class(value: np.ndarray, y: Codes) -> bool:
    """As a date of death is: the commonest leak."""
    filled = ~np.isnan(value) if value.dtype.kind == "f" else value != MISSING
    if filled.sum() < _FEWEST_IN_CLASS:
        return False
    own = y == np.bincount(y[filled]).argmax()
    both = (filled & own).sum()
    return bool(
        both >= _AGREEMENT * max(filled.sum(), own.sum()) and (~filled).sum() >= _FEWEST_IN_CLASS
    )
