"""Whom and when the rows are from. Validation keeps subjects apart, and goes forwards in time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, count
from holdfast.data.roles import Roles
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import is_numeric
from holdfast.tables.dates import date_format, to_dates
from holdfast.tables.quantities import looks_numeric, to_numbers, typed
from holdfast.tables.values import factorize

# A placeholder such as the year 1900 must not make all other rows look equally new.
_OLDEST_QUANTILE, _NEWEST_QUANTILE = 0.005, 0.995


class Origins(NamedTuple):
    # A row with a blank subject is one of its own.
    subject: Codes | None = None
    # In any unit. A row with a blank time counts as older than all others.
    time: Floats | None = None

    @classmethod
    def read(cls, roles: Roles, columns: Mapping[str, pd.Series]) -> "Origins":
        return cls(
            None if roles.subject is None else _subjects(columns[roles.subject]),
            None if roles.time is None else _times(columns[roles.time]),
        )

    def take(self, rows: Codes) -> "Origins":
        return Origins._make(None if values is None else values[rows] for values in self)

    @property
    def age(self) -> Floats:
        """From 0 for the newest rows to 1 for the oldest."""
        assert self.time is not None
        known = self.time[np.isfinite(self.time)]
        oldest, newest = np.quantile(known, [_OLDEST_QUANTILE, _NEWEST_QUANTILE], method="nearest")
        return ((newest - self.time) / (newest - oldest or 1)).clip(0, 1)


def _subjects(column: pd.Series) -> Codes:
    codes = factorize(column)[0].copy()
    if count(codes) < 2:
        raise HoldfastError(
            f"The subject {column.name!r} has {'one value' if count(codes) else 'no values'}, so "
            "none can be held out. Name the column that tells people apart, or leave out --subject."
        )
    blank = codes == MISSING
    if blank.any():
        warn(
            f"The subject {column.name!r} is blank in {blank.sum()} of {len(codes)} rows. Each of "
            "them counts as a subject of its own."
        )
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return codes


def _times(column: pd.Series) -> Floats:
    times = _in_order(column)
    blank = np.isnan(times)
    if len(np.unique(times[~blank])) < 2:
        raise HoldfastError(
            f"The time {column.name!r} has {'no values' if blank.all() else 'one value'}, so no "
            "rows come later than others. Name another column, or leave out --time."
        )
    if blank.any():
        warn(
            f"The time {column.name!r} is blank in {blank.sum()} of {len(times)} rows. They count "
            "as the oldest, and are never held out."
        )
    return np.where(blank, -np.inf, times)


def _in_order(column: pd.Series) -> Floats:
    """Numbers that rise with time, and NaN for a blank."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes.where(column.notna()).to_numpy(float)
    values = typed(column)
    if not is_numeric(values) and (form := date_format(values)):
        dates = to_dates(values, form)
        return (dates - dates.min()).dt.total_seconds().to_numpy(float)
    if looks_numeric(values) or not (texts := factorize(values)[1]):
        return to_numbers(values)
    raise HoldfastError(
        f"The time {column.name!r} has values like {texts[0]!r}, whose order is not known. Write "
        "dates like 2024-01-31, or numbers that rise with time."
    )
