"""One date, with any time and zone, as the fields that are written. Their order may be open."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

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
    text = " ".join(text.lower().split())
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
