"""Dates as people write them. Training's column settles the order of day and month, for good."""

import datetime
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError
from holdfast.tables.cells import LONGEST_VALUE, distinct, is_numeric, refuse, text_of

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "january januar janvier enero gennaio janeiro januari jänner",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTH_NUMBERS = {
    name[:end]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for end in (3, 4, None)
    if name[:end] != "jui"
}
_WEEKDAYS = (
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z]+(?:tag|dag)|mittwoch|"
    r"(?:lun|mar|mercre|jeu|vendre|same)di|dimanche|lunes|martes|miércoles|jueves|viernes|sábado|"
    r"domingo|[a-z]+dì|sabato|domenica|[a-zç]+-feira"
)
# Words beside a date that say nothing more, and others for AM and PM.
_PLAINER = {
    re.compile(r"(?<=[\d\u65e5]) ?\([^\W\d]{1,3}\)(?= |$)"): "",
    re.compile(r"(?<=\d),? (?:à|às|um|om|alle|a las) (?=\d)"): " ",
    re.compile(r"(?<=\d) ?([ap])\. m\.?"): r" \1m",
    re.compile(r" ?(?:上午|午前|오전) ?([\d:]+)"): r" \1 am",
    re.compile(r" ?(?:下午|午後|오후) ?([\d:]+)"): r" \1 pm",
    re.compile(r"(?<=[+-]\d{4}) [a-z]{3,5}$"): "",
}
# Other ways to write a time, and each as one with colons.
_RESPELLINGS = {
    re.compile(r"^(\d{4}-\d\d-\d\d)-(?=\d\d\.)"): r"\1 ",
    re.compile(r"^(\d{4}-\d\d-\d\d)[t ](\d\d)$"): r"\1 \2:00",
    re.compile(r"^(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)"): r"\1-\2-\3 \4:\5:\6",
    re.compile(r"(?<=\d)[ _](\d\d?)[-.](\d\d)[-.](\d\d)\b"): r" \1:\2:\3",
    re.compile(r"(?<=\d)[ _](\d\d?)[-.h](\d\d)\b"): r" \1:\2",
    re.compile(r" ?(\d\d?)[時时](\d\d)分(\d\d)秒"): r" \1:\2:\3",
    re.compile(r" ?(\d\d?)[時时](\d\d)分"): r" \1:\2",
}
_TIME = re.compile(
    r"(?:^|(?<=\d)[t_]|(?<=\d{4}):|,? (?:at |- )?)"
    r"(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?= ?[ap]m\b)) ?(?:([ap])\.?m\b\.?|uhr)? ?"
    # An abbreviation such as CST stands for several offsets, so it gives none. Nor does a place.
    r"(?:(z|utc|gmt)|[a-z]+/[a-z_/]+|(?!sat|oct|sept)[a-z]{1,3}[sde]?t\b)? ?"
    r"(?:([+-])(\d\d?):?(\d\d)?(?: utc)?)?(?: ?[(\[].*[)\]])?"
)
_WEEKDAY = re.compile(rf"^(?:{_WEEKDAYS})\.?,? ")
_FIELD = r"(\d{1,4}|[a-zà-û]{3,10})(?:(?<=\d)(?:st|nd|rd|th|er))?"
# The marks of Chinese, Japanese and Korean follow their fields.
_GAP = (
    r"(?:(?<=\D)\.-|[-/.,\u5e74\u6708\ub144\uc6d4] ?| of | de | |(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
)
_DAY = re.compile(rf"{_FIELD}{_GAP}{_FIELD}(?:{_GAP}{_FIELD})?[.\u6708\u65e5\uc77c]?")
_QUARTER = re.compile(r"(\d{4})[-/ ]?q([1-4])|q([1-4])[-/ ]?(\d{4})")
_WEEK = re.compile(r"\d{4}-?w\d\d(?:-?\d)?")
# As spreadsheets show a month.
_MONTH_AND_SHORT_YEAR = re.compile(r"\D+(?:-| ?')\d\d")

# A format says only how to read three numbers with no long year first. ISO says nothing of them.
ISO, DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "ISO8601", "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
_FIRST_FIELDS = {"%d": "day", "%m": "month", "%y": "year"}

_EPOCH = datetime.date(1970, 1, 1).toordinal()
# A stray value must not turn dates into categories: `read_times` will name it.
_LEAST_SHARE = 0.9
_SAMPLE = 200
# How far ahead the middle of a column of two-digit years may lie.
_YEARS_AHEAD = 10


class Day(NamedTuple):
    """With the order "dmy", `day` and `month` may be the other way round."""

    year: int
    month: int
    day: int
    short_year: bool = False
    order_is_open: bool = False
    # Of Jun-23, where the year may be a day.
    year_is_open: bool = False


class Stamp(NamedTuple):
    day: Day
    seconds: float = 0.0
    # Seconds east of UTC, where the text says.
    offset: int | None = None


def read_stamp(text: str) -> Stamp | None:
    if len(text := " ".join(text.lower().split())) > LONGEST_VALUE:
        return None
    if stamp := _read_stamp(text):
        return stamp
    plainer = text
    for pattern, plain in _PLAINER.items():
        plainer = pattern.sub(plain, plainer, 1)
    return None if plainer == text else _read_stamp(plainer)


def _read_stamp(text: str) -> Stamp | None:
    if not (time := _TIME.search(text)) and not _read_day(text):
        for pattern, with_colons in _RESPELLINGS.items():
            text = pattern.sub(with_colons, text, 1)
        time = _TIME.search(text)
    if not time:
        day = _read_day(text)
        return day and Stamp(day)
    hour, minute, second, half, utc, sign, hours, minutes = time.groups()
    day = _read_day(f"{text[: time.start()]} {text[time.end() :].strip()}".strip(", "))
    hour, minute, second = int(hour), int(minute or 0), float((second or "0").replace(",", "."))
    if day is None or hour > (12 if half else 24) or minute > 59 or second >= 61:
        return None
    hour = hour % 12 + 12 * (half == "p") if half else hour
    offset = 0 if utc else None
    if sign:
        offset = int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes or 0))
    return Stamp(day, 3600 * hour + 60 * minute + second, offset)


@lru_cache(maxsize=2**16)
def _read_day(text: str) -> Day | None:
    if quarter := _QUARTER.fullmatch(text):
        return Day(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    if _WEEK.fullmatch(text):
        with suppress(ValueError):
            return Day(*datetime.date.fromisoformat(text.upper()).timetuple()[:3])
    if not (found := _DAY.fullmatch(_WEEKDAY.sub("", text))):
        return None
    fields = [field for field in found.groups() if field]
    digits = [field for field in fields if field.isdigit()]
    names = [field for field in fields if not field.isdigit()]
    year_first = len(digits[0]) == 4 if digits else False
    if len(names) > 1 or (names and names[0] not in _MONTH_NUMBERS):
        return None
    year = digits.pop(0 if year_first else -1)
    if len(year) not in (2, 4) or any(len(field) > 2 for field in digits):
        return None
    if names and _MONTH_AND_SHORT_YEAR.fullmatch(text):
        return Day(int(year), _MONTH_NUMBERS[names[0]], 1, short_year=True, year_is_open=True)
    # Jun 23 has no year, 2023.06 is a number, and 2011-12 may be a season.
    if len(fields) == 2 and (len(year) == 2 or not (names or re.search("[-/\u5e74]", text))):
        return None
    numbers, short = [*map(int, digits)], len(year) == 2
    if names:
        return Day(int(year), _MONTH_NUMBERS[names[0]], (*numbers, 1)[0], short)
    if year_first or len(fields) == 2:
        return Day(int(year), numbers[0], (*numbers, 1)[1])
    return Day(int(year), numbers[1], numbers[0], short, order_is_open=True)


class Times(NamedTuple):
    # What the clock showed, as seconds since 1970. NaN for a blank.
    clock: Floats
    # Seconds east of UTC. NaN where none is given.
    offset: Floats
    # The last of the hundred years that two digits stand for.
    last_year: int

    @property
    def utc(self) -> Floats:
        return self.clock - np.nan_to_num(self.offset)


def date_format(column: pd.Series) -> str | None:
    """The format of a column of dates, or None if it is something else."""
    if pd.api.types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return ISO
    if is_numeric(column):
        return None
    cells = distinct(column)[1]
    sample = [text for cell in cells[:: len(cells) // _SAMPLE + 1] if (text := text_of(cell))]
    stamps = [stamp for text in sample if (stamp := read_stamp(text))]
    if not len(stamps) > _LEAST_SHARE * len(sample):
        return None
    if any(stamp.day.order_is_open for stamp in stamps):
        stamps = [stamp for cell in cells if (stamp := read_stamp(text_of(cell) or ""))]
    days = {stamp.day for stamp in stamps}
    if _are_days_of_months({day.year for day in days if day.year_is_open}):
        return None
    form = _order(column, days)
    # Versions such as 3.0.12 have the shape of dates.
    return form if _valid(days, form) > len(days) / 2 else None


def to_dates(column: pd.Series, form: str) -> pd.Series:
    """The column as UTC times, with NaT for blanks."""
    instants = as_datetimes(read_times(column, form).utc).tz_localize("UTC")
    return pd.Series(instants, column.index, name=column.name)


def as_datetimes(seconds: Floats) -> pd.DatetimeIndex:
    # In microseconds, which reach the placeholder years 1 and 9999.
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))


def read_times(column: pd.Series, form: str, last_year: int | None = None) -> Times:
    """`form` and `last_year` are training's. No cell has a say in how another is read."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column):
        dates = pd.DatetimeIndex(column)
        clock = _seconds(dates)
        offset = clock * np.nan if dates.tz is None else clock - _seconds(dates.tz_convert("UTC"))
        return Times(clock, offset.round(), last_year or _last_year(clock))
    of_row, cells = distinct(column)
    texts = [*map(text_of, cells), None]
    stamps = [None if text is None else read_stamp(text) or _compact(text) for text in texts]
    days = {stamp.day for stamp in stamps if stamp}
    readings = {day: _readings(day) for day in days}
    days_as_meant = {day: _as_meant(day, form) for day in days}
    if form == ISO:
        days_as_meant |= {day: min(found) for day, found in readings.items() if found}
        doubtful = {day for day, found in readings.items() if len(found) > 1}
        why = "where the day and the month could be either way round"
    else:
        doubtful = {day for day, found in readings.items() if found and not _valid([day], form)}
        why = f"but the column's dates have the {_FIRST_FIELDS[form[:2]]} first"
    is_doubtful = np.array([bool(stamp and stamp.day in doubtful) for stamp in stamps])
    refuse(column, is_doubtful[of_row], f"{why}. Write dates like 2024-01-31")
    short = {day.year for day in days_as_meant.values() if day.short_year}
    last_year = last_year or (_last_short_year(short) if short else None)
    starts = {day: _start(meant, last_year or 2068) for day, meant in days_as_meant.items()}
    clock = np.array([starts[s.day] + s.seconds if s else np.nan for s in stamps])[of_row]
    refuse(
        column,
        np.isnan(clock) & np.array([text is not None for text in texts])[of_row],
        "which is not a date like the others. Write it like 2024-01-31, or leave it empty",
    )
    offset = np.array([stamp and stamp.offset for stamp in stamps], dtype=float)[of_row]
    return Times(clock, offset, last_year or _last_year(clock))


def _readings(day: Day) -> set[Day]:
    """The days that exist, of those which it may stand for."""
    forms = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST) if day.order_is_open else ()
    return {_as_meant(day, form) for form in forms if _valid([day], form)}


def _order(column: pd.Series, days: Collection[Day]) -> str:
    if not (days := [day for day in days if day.order_is_open]):
        return ISO
    valid = {form: _valid(days, form) for form in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)}
    firsts, lasts = {day.day for day in days}, {day.year for day in days}
    if valid[YEAR_FIRST] == len(days) and _are_days_of_months(lasts) and len(lasts) > len(firsts):
        return YEAR_FIRST
    if valid[DAY_FIRST] != valid[MONTH_FIRST] or valid[DAY_FIRST] < len(days) / 2:
        best = max(valid, key=valid.__getitem__)
        # Most dates can be read with the year first, so one slip is no evidence for it.
        usual = max((DAY_FIRST, MONTH_FIRST), key=valid.__getitem__)
        return usual if valid[usual] > len(days) / 2 else best
    if all(day.day == day.month for day in days):
        return ISO
    # The first of each month, rather than the start of each January.
    if len({day.year for day in days}) > 1:
        for form in (DAY_FIRST, MONTH_FIRST):
            meant = [_as_meant(day, form) for day in days]
            if {day.day for day in meant} == {1} and len({day.month for day in meant}) > 2:
                return form
    example = next(
        cell
        for cell in distinct(column)[1]
        if (stamp := read_stamp(str(cell))) and stamp.day.order_is_open
    )
    raise HoldfastError(
        f"Column {column.name!r} has dates like {example!r}, where the day and the month could be "
        "either way round. Write them like 2024-01-31."
    )


def _are_days_of_months(numbers: Collection[int]) -> bool:
    """Years would hardly run from the start of a month to its end, and no further."""
    return bool(numbers) and 1 <= min(numbers) <= 7 and 28 <= max(numbers) <= 31


def _as_meant(day: Day, form: str) -> Day:
    if day.order_is_open and form[:2] == MONTH_FIRST[:2]:
        return day._replace(month=day.day, day=day.month)
    if day.order_is_open and form == YEAR_FIRST:
        return day._replace(year=day.day, day=day.year)
    return day


def _valid(days: Collection[Day], form: str) -> int:
    return sum(not np.isnan(_start(_as_meant(day, form), 2068)) for day in days)


def _start(day: Day, last_year: int) -> float:
    """In seconds since 1970, or NaN if there is no such day."""
    year = last_year - (last_year - day.year) % 100 if day.short_year else day.year
    try:
        return 86_400.0 * (datetime.date(year, day.month, day.day).toordinal() - _EPOCH)
    except ValueError:
        return np.nan


def _last_short_year(years: Collection[int]) -> int:
    """Two-digit years are taken as one run, in the latest century where most of it has passed."""
    today, ordered = datetime.date.today().year, sorted(years)
    gaps = np.diff([*ordered, ordered[0] + 100])
    if gaps.max() <= 2:
        return today
    first, span = ordered[(gaps.argmax() + 1) % len(ordered)], 100 - gaps.max()
    latest = today + _YEARS_AHEAD
    return int(latest - (latest - first - span // 2) % 100 + 50)


def _last_year(clock: Floats) -> int:
    known = clock[~np.isnan(clock)]
    return 2020 + int(np.median(known) // (365.25 * 86_400)) if len(known) else 2068


def _seconds(dates: pd.DatetimeIndex) -> Floats:
    return (dates.tz_localize(None).as_unit("us").to_numpy() - np.datetime64(0, "us")) / (
        np.timedelta64(1, "s")
    )


def _compact(text: str) -> Stamp | None:
    """The rest of ISO 8601, such as 20240131. Such a column is dates only if it is said to be."""
    try:
        if text.isdigit() and len(text) in (4, 6):
            return Stamp(Day(int(text[:4]), int(text[4:] or 1), 1))
        return read_stamp(datetime.datetime.fromisoformat(text).isoformat())
    except ValueError:
        return None
