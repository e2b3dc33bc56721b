"""ISO 8601 text as the parts of a date, as `DateColumn.read` gives them."""

import re

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.export.graph import Graph
from holdfast.features.date_column import DateColumn
from holdfast.tables.cells import BLANKS

_DAY, _HOUR = 86_400.0, 3600.0
_BLANK = rf"(?i)\s*({'|'.join(map(re.escape, sorted(BLANKS)))})\s*"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_ZONE = r"Z|[+-]\d\d(:\d\d)?"
_ISO = rf"(\d\d\d\d-({_MONTH_AND_DAY})|({_LEAP_YEAR})-02-29)([T ]{_TIME}({_ZONE})?)?"
_WITH_ZONE = rf".*{_TIME}({_ZONE})"
# A split is as wide as its longest row, so this one goes along. Every split finds its fields in it.
_WIDEST = "0-0-0 0:0:0+0Z0T0-0"
_FIELDS = ("year", "month", "day", "time", "east", "west")
# From 1 March of year 0 to 1970, which began on a Thursday.
_EPOCH, _THURSDAY = 719_468, 3
# The calendar repeats after these.
_DAYS_OF_400_YEARS = 146_097
# A named zone's changes of clock are known within these years.
_FIRST_YEAR, _LAST_YEAR = "1970", "2100"


def date_parts(graph: Graph, column: DateColumn) -> str:
    """[rows, parts], with NaN for a blank. Any other text stops the run."""
    is_date = graph("RegexFullMatch", column.name, pattern=_ISO)
    is_blank = graph("RegexFullMatch", column.name, pattern=_BLANK)
    remedy = f"{column.name} must be a date like 2024-01-31 or 2024-01-31T09:30:00, or empty"
    is_other = graph("Not", graph("Or", is_date, is_blank))
    blanks = graph.column(graph.stop_if(is_other, graph("Where", is_date, 0.0, np.nan), remedy))

    seconds = _seconds(graph, column, graph("Where", is_date, column.name, ["1970-01-01"]))

    shifted = graph("Add", seconds, [0, 0, _THURSDAY * _DAY, 0])
    lengths = [_DAY, _HOUR, 7 * _DAY, _DAYS_OF_400_YEARS * _DAY]
    whole = graph("Floor", graph("Div", shifted, lengths))
    # What is left of the days after whole weeks, and of the hours after whole days.
    clock = graph("Gemm", whole, [[1.0, -24], [0, 1], [-7, 0], [0, 0]], [_THURSDAY, 0.0])
    day = graph("MatMul", whole, [[1.0], [0], [0], [-_DAYS_OF_400_YEARS]])
    return graph("Add", graph.beside([seconds, _season(graph, day), clock]), blanks)


def _season(graph: Graph, day: str) -> str:
    """From tables, since a tree may tell apart sines that differ in their last digit."""
    days = np.arange(_DAYS_OF_400_YEARS).astype("datetime64[D]")
    day_of_year = (days - days.astype("datetime64[Y]")).astype(np.int16) + 1
    angle = 2 * np.pi * np.arange(367.0) / 365.25
    row = graph.cast(graph("Gather", day_of_year, graph.cast(day, int)), int)
    return graph("GatherND", np.column_stack([np.sin(angle), np.cos(angle)]), row)


def _seconds(graph: Graph, column: DateColumn, text: str) -> str:
    """[rows, 1], since 1970 on training's clock."""
    fields, clock = _fields(graph, text), column.clock
    month_start = _start_of_month(graph, fields)

    def moment(**zone: int) -> str:
        time = np.array([_HOUR, 60, 1])
        units = _units(day=_DAY, time=time, **{name: sign * time for name, sign in zone.items()})
        return graph("Gemm", fields, units[:, None], month_start)

    if clock is not None and clock.zone is None and len(clock.offsets) != 1:
        return moment()
    utc = moment(east=-1, west=1)
    if clock is None:
        return utc
    offset = float(clock.offsets[0]) if clock.zone is None else _offset_in(graph, clock.zone, utc)
    has_zone = graph("RegexFullMatch", graph.column(text), pattern=_WITH_ZONE)
    return graph("Where", has_zone, graph("Add", utc, offset), moment())


def _fields(graph: Graph, text: str) -> str:
    """Three numbers for each of `_FIELDS`, as 09:30:15 has, with 0 for those that are absent."""

    def split(text: str, delimiters: str) -> str:
        for delimiter in delimiters:
            text = graph("StringSplit", text, delimiter=delimiter, outputs=2)
        return text

    def field(fields: str, place: int | list[int]) -> str:
        return graph("Gather", fields, place, axis=1)

    # Year, month, the rest, west; day, after a space, after a T, nothing; time, east, and nothing.
    first = split(graph("Concat", text, [_WIDEST], axis=0), "-")
    second = graph("Flatten", split(field(first, 2), "T "))
    third = graph("Flatten", split(graph("StringConcat", field(second, 1), field(second, 2)), "Z+"))
    found = split(field(graph.beside([first, second, third]), [0, 1, 4, 8, 9, 3]), ":")
    digits = graph("StringConcat", ["0"], graph("Slice", found, [0], [-1]))
    return graph("Flatten", graph.cast(digits))


def _units(**of_field: float | Floats) -> Floats:
    """A factor for each number of `_fields`. A lone one is for the field's first."""
    units = np.zeros((len(_FIELDS), 3))
    for name, own in of_field.items():
        units[_FIELDS.index(name), : np.size(own)] = own
    return units.ravel()


def _start_of_month(graph: Graph, fields: str) -> str:
    """In seconds since 1970, less a day. By Gauss's formula, in years that begin in March."""
    # Counted from March of year 0: years, their 4s, 100s and 400s, and months of 367/12 days. Each
    # is moved a little, to keep it clear of a whole number.
    rates = np.array([1 / 12, 1 / 48, 1 / 1200, 1 / 4800, 367 / 12])
    starts = rates * (np.array([0.5, 0.5, 0.5, 0.5, 1.001]) - 3)
    counts = graph("Gemm", fields, np.outer(_units(year=12, month=1), rates), starts)
    days = np.array([[-2], [1], [-1], [1], [1]])
    return graph("Gemm", graph("Floor", counts), _DAY * days, [-_DAY * (_EPOCH + 31)])


def _offset_in(graph: Graph, zone: str, utc: str) -> str:
    moments = pd.date_range(_FIRST_YEAR, _LAST_YEAR, freq="30min", tz="UTC", unit="s")
    offsets = moments.tz_convert(zone).tz_localize(None).asi8 - moments.asi8
    changes = np.flatnonzero(np.diff(offsets, prepend=0.5))
    starts = np.where(changes == 0, -np.inf, moments.asi8[changes])
    passed = graph.cast(graph("GreaterOrEqual", utc, starts))
    return graph("MatMul", passed, np.diff(offsets[changes], prepend=0.0)[:, None])
