"""ISO 8601 text as the parts of a date, as `DateColumn.read` gives them."""

import re

import numpy as np
import pandas as pd

from holdfast.export.graph import Graph
from holdfast.features.date_column import Clock, DateColumn
from holdfast.tables.cells import BLANKS

_DAY, _HOUR = 86_400.0, 3600.0
_BLANK = rf"(?i)\s*({'|'.join(map(re.escape, sorted(BLANKS)))})\s*"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2\d)|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_ZONE = r"Z|[+-]\d\d:\d\d"
_ISO = rf"\d\d\d\d-({_MONTH_AND_DAY})([T ]{_TIME}({_ZONE})?)?"
_DAYS_BEFORE_MONTH = np.cumsum([0, 0, 31, 28, 31, 30, 31, 30, 31, 30, 31, 30], dtype=float)
# From the start of year 1 to that of 1970, which was a Thursday.
_EPOCH, _THURSDAY = 719_162.0, 3.0
# A named zone's changes of clock are known within these years.
_FIRST_YEAR, _LAST_YEAR = "1970", "2100"


def date_parts(graph: Graph, column: DateColumn, text: str) -> list[str]:
    """Each is [rows], with NaN for a blank. Any other text stops the run."""
    is_blank = graph("RegexFullMatch", text, pattern=_BLANK)
    text = graph("Where", is_blank, ["1970-01-01"], text)
    text = graph("Where", graph("RegexFullMatch", text, pattern=_ISO), text, ["x"])
    # The runtime names the node that fails, and has no other way to say what is wrong.
    remedy = f"{column.name} must be a date like 2024-01-31 or 2024-01-31T09:30:00, or blank"
    year, rest = _fields(graph, text, "-", 2)
    seconds = _seconds(graph, graph.cast(year, name=remedy), rest, column.clock)

    days = _floor(graph, seconds, _DAY)
    hour = _floor(graph, graph("Sub", seconds, graph("Mul", days, _DAY)), _HOUR)
    weekday = _remainder(graph, graph("Add", days, _THURSDAY), 7.0)
    # From a table, since a tree may tell apart sines that differ in their last digit.
    season, day = 2 * np.pi * np.arange(367.0) / 365.25, _day_of_year(graph, days)
    sine, cosine = (graph("Gather", wave(season), day) for wave in (np.sin, np.cos))
    return [graph("Where", is_blank, np.nan, p) for p in (seconds, sine, cosine, weekday, hour)]


def _seconds(graph: Graph, year: str, rest: str, clock: Clock | None) -> str:
    """Since 1970, on training's clock."""
    month, rest = _fields(graph, rest, "-", 2)
    day, after_t = _fields(graph, rest, "T", 2)
    day, after_space = _fields(graph, day, " ", 2)
    written = graph("StringConcat", after_t, after_space)
    time, _ = _fields(graph, written, "Z", 2)
    time, east = _fields(graph, time, "+", 2)
    time, west = _fields(graph, time, "-", 2)

    month, start = graph.cast(month, int), _start_of(graph, year)
    leap_day = graph("Sub", graph("Sub", _start_of(graph, graph("Add", year, 1.0)), start), 365.0)
    leap_day = graph("Where", graph("Greater", month, 2), leap_day, 0.0)
    before = graph("Gather", _DAYS_BEFORE_MONTH, month)
    days = graph.total([start, before, leap_day, graph.cast(day), -1.0])
    shown = graph("Add", graph("Mul", days, _DAY), _duration(graph, time))
    utc = graph("Add", shown, graph("Sub", _duration(graph, west), _duration(graph, east)))
    if clock is None:
        return utc
    if clock.zone is None and len(clock.offsets) != 1:
        return shown
    offset = float(clock.offsets[0]) if clock.zone is None else _offset_in(graph, clock.zone, utc)
    return graph("Where", graph("Equal", written, time), shown, graph("Add", utc, offset))


def _offset_in(graph: Graph, zone: str, utc: str) -> str:
    moments = pd.date_range(_FIRST_YEAR, _LAST_YEAR, freq="30min", tz="UTC", unit="s")
    offsets = moments.tz_convert(zone).tz_localize(None).asi8 - moments.asi8
    changes = np.flatnonzero(np.diff(offsets, prepend=0.5))
    starts = np.where(changes == 0, -np.inf, moments.asi8[changes])
    passed = graph.cast(graph("GreaterOrEqual", graph.column(utc), starts))
    return graph("MatMul", passed, np.diff(offsets[changes], prepend=0.0))


def _fields(graph: Graph, text: str, delimiter: str, count: int) -> list[str]:
    """The last takes the rest, and those that a row lacks are empty."""
    # The split is as wide as its longest row, so one row with every field goes along.
    padded = graph("Concat", [delimiter.join("0" * count)], text, axis=0)
    split = graph("StringSplit", padded, delimiter=delimiter, maxsplit=count - 1, outputs=2)
    rows = graph("Slice", split, [1], [np.iinfo(np.int64).max])
    return [graph("Gather", rows, place, axis=1) for place in range(count)]


def _duration(graph: Graph, text: str) -> str:
    """Of 09:30 or 09:30:15.5, in seconds. An empty text is none."""
    numbers = (graph.cast(graph("StringConcat", ["0"], f)) for f in _fields(graph, text, ":", 3))
    units = (_HOUR, 60.0, 1.0)
    return graph.total([graph("Mul", n, unit) for n, unit in zip(numbers, units, strict=True)])


def _start_of(graph: Graph, year: str) -> str:
    """In days since 1970."""
    past = graph("Sub", year, 1.0)
    fourth, hundredth, four_hundredth = (_floor(graph, past, n) for n in (4.0, 100.0, 400.0))
    leap_days = graph("Add", graph("Sub", fourth, hundredth), four_hundredth)
    return graph("Add", graph.affine(past, 365, -_EPOCH), leap_days)


def _day_of_year(graph: Graph, days: str) -> str:
    """From 1. Years of mean length give the year, or the one after it."""
    year = graph("Add", _floor(graph, graph("Add", days, 3.0), 365.2425), 1970.0)
    start, earlier = _start_of(graph, year), _start_of(graph, graph("Sub", year, 1.0))
    start = graph("Where", graph("Less", days, start), earlier, start)
    return graph.cast(graph("Add", graph("Sub", days, start), 1.0), int)


def _floor(graph: Graph, numbers: str, divisor: float) -> str:
    return graph("Floor", graph("Div", numbers, divisor))


def _remainder(graph: Graph, numbers: str, divisor: float) -> str:
    return graph("Sub", numbers, graph("Mul", _floor(graph, numbers, divisor), divisor))
