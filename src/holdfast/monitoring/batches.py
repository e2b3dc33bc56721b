"""The sites, periods, subjects and days that rows fall into."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, group_rows, rank_of, renumber, sizes
from holdfast.errors import HoldfastError, quietly, rounded
from holdfast.model.reference import TimeColumn
from holdfast.tables.cells import factorize, is_numeric
from holdfast.tables.dates import as_datetimes, date_format, read_times
from holdfast.tables.quantities import to_numbers, typed

SUBJECT, DAY = "subject", "day"
_SECONDS_OF_A_DAY = 86_400
FEWEST_IN_A_BATCH, _MOST_BATCHES = 50, 40
_MOST_PERIODS = 24
# Rows that span fewer days are one month's batch, though they may touch two months.
_DAYS_OF_SEVERAL_MONTHS = 45


def time_column(cells: pd.Series) -> TimeColumn:
    values = typed(cells)
    return TimeColumn(str(cells.name), None if is_numeric(values) else date_format(values))


def follow_one_another(sites: pd.Series, times: Floats) -> bool:
    by_site = pd.Series(times).groupby(factorize(sites)[0])
    spans = by_site.quantile(0.95) - by_site.quantile(0.05)
    return len(spans) > 1 and bool(spans.sum() <= np.nanmax(times) - np.nanmin(times))


def times_of(column: TimeColumn | None, table: Mapping[str, pd.Series]) -> Floats | None:
    """Seconds, or the column's own numbers. None where the rows do not tell."""
    if column is None or column.name not in table:
        return None
    try:
        with quietly():
            cells = table[column.name]
            found = read_times(cells, column.format).clock if column.format else to_numbers(cells)
    except HoldfastError:
        return None
    return found if np.isfinite(found).any() else None


def clusters(
    subjects: pd.Series | None, column: TimeColumn | None, times: Floats | None
) -> dict[str, Codes]:
    """Rows that may be alike by sharing a subject or a day. A blank is shared with no other."""
    found = {} if subjects is None else {SUBJECT: factorize(subjects)[0]}
    if column is not None and times is not None:
        found[DAY] = pd.factorize(times // _SECONDS_OF_A_DAY if column.format else times)[0]
    return {
        name: renumber(np.where(codes == MISSING, len(codes) + np.arange(len(codes)), codes))
        for name, codes in found.items()
    }


def training_batches(sites: pd.Series | None, times: Floats | None) -> list[list[Codes]]:
    """The rows of each large site, and those of each stretch of time."""
    codes = [] if sites is None else [factorize(sites)[0] - MISSING]
    if times is not None:
        stretches = np.clip(len(times) // (4 * FEWEST_IN_A_BATCH), 2, _MOST_BATCHES)
        codes.append((rank_of(np.nan_to_num(times, nan=-np.inf)) * stretches).astype(int))
    large = (
        [
            rows
            for rows in group_rows(own)
            if FEWEST_IN_A_BATCH <= len(rows) <= len(own) - FEWEST_IN_A_BATCH
        ]
        for own in codes
    )
    return [sorted(own, key=len)[-_MOST_BATCHES:] for own in large if own]


def periods(column: TimeColumn, times: Floats, sites: pd.Series | None) -> dict[str, Codes]:
    """The rows of each, the earliest first. `sites` are given where they are the periods."""
    known = np.flatnonzero(np.isfinite(times))
    times = times[known]
    if sites is not None:
        codes, values = factorize(sites.iloc[known])
        names = np.array([*values, "(missing)"])[codes]
    elif column.format is None:
        stretch = (rank_of(times) * _MOST_PERIODS / 2).astype(int)
        is_few = len(np.unique(times)) <= _MOST_PERIODS
        starts = pd.Series(times).groupby(times if is_few else stretch).transform("min")
        names = starts.map(lambda start: "from " * (not is_few) + rounded(start, 10)).to_numpy()
    elif np.ptp(times) < _DAYS_OF_SEVERAL_MONTHS * _SECONDS_OF_A_DAY:
        return {}
    else:
        each = [as_datetimes(times).to_period(unit) for unit in "MQY"]
        names = next((own for own in each if own.nunique() <= _MOST_PERIODS), each[-1]).astype(str)
    by_name = pd.Series(times).groupby(np.asarray(names))
    found = by_name.median().sort_values().index[-_MOST_PERIODS:]
    return {str(name): known[by_name.indices[name]] for name in found} if len(found) > 1 else {}


def repeats(cluster: Codes) -> float:
    """How many rows the cluster of a random row has."""
    return float(sizes(cluster).mean())
