"""Numbers as people write them: with thousands marks, either decimal mark, a unit, or as a time.

A text is read both ways, with a decimal point and with a decimal comma. Most have one reading.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from holdfast.tables.cells import LONGEST_VALUE, likeness

# The unit of clock times and durations, which are read as seconds.
DURATION = "duration"
# Booleans, as Excel writes them in the languages in which months are read.
_BOOLEANS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"), 1)
_BOOLEANS |= dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), 0)
TRUTHS = _BOOLEANS | dict.fromkeys(("yes", "y", "t", "1", "ja", "oui", "sí", "sì", "si", "sim"), 1)
TRUTHS |= dict.fromkeys(("no", "n", "f", "0", "nein", "non", "não", "nee"), 0)

_OTHER_ANSWERS = 3
_PLAIN_MARKS = str.maketrans(
    "\u2212\u2013\u2010\u2011\uff0d\uff0b\uff0e\uff0c\uff05\u2019\u00a0\u202f\u2009\u066b\u066c",
    "-----+.,%'   .,",
)
_CURRENCY = (
    r"[A-Z]{0,3}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0\uffe5]|Rs\.?|Rp\.?|RM|R(?= )|K[Ss]h|kr\.?|Fr\.|"
    r"AED|ARS|AUD|BDT|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|"
    r"MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_NUMERAL = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY})? ?(?P<open>\()?(?P<inner>[+-]?)"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)(?P<power>[eE][+-]?\d+)?(?P<last>-)?(?(open)\))"
    rf" ?(?P<unit>(?:{_CURRENCY}|[%\u2030\u00b0\u2103\u2109/\"']|[^\W\d_])[^\d()]{{0,19}}[23]?"
    # Only a rate, such as l/100km, has digits within its unit.
    r"|(?=\S*/)[^\W\d_]\S{1,19})?"
)
# Groups of three, or India's groups of two before the last.
_WITH_POINT = re.compile(
    r"(?:\d*|(?!0)\d{1,3}([,' ])\d{3}(?:\1\d{3})*|(?!0)\d\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"
)
# As in the price 12,-.
_NO_CENTS = re.compile(r"(?<=\d)([.,])--?(?!\S)")
_SWAPPED = str.maketrans(".,", ",.")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
_DAYS_AND_CLOCK = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:[\d.]+|-?P\d+DT\d+H\d+M[\d.]+S")
_POINT_CURRENCIES = ("$", "£", "¥", "₹")


class Numeral(NamedTuple):
    """NaN where a text has no such reading."""

    by_point: float = math.nan
    by_comma: float = math.nan
    unit: str = ""
    # Those of the text, with their marks.
    digits: str = ""

    @property
    def is_number(self) -> bool:
        return not (math.isnan(self.by_point) and math.isnan(self.by_comma))

    @property
    def decimal_mark(self) -> str:
        """The one that the text shows by itself, if any."""
        if math.isnan(self.by_point) == math.isnan(self.by_comma):
            return ""
        return "," if math.isnan(self.by_point) else "."


def read_numeral(text: str) -> Numeral:
    if len(text) > LONGEST_VALUE:
        return Numeral()
    text = text.translate(_PLAIN_MARKS)
    text = _NO_CENTS.sub(r"\g<1>00", text)
    if (word := text.lower()) in _BOOLEANS:
        return Numeral(TRUTHS[word], TRUTHS[word])
    if word.lstrip("+-") in ("inf", "infinity"):
        return Numeral(math.inf, math.inf)
    if (seconds := _seconds(text)) is not None:
        return Numeral(seconds, seconds, DURATION)
    bracketed = text.startswith("(") and text.endswith(")")
    if not (parts := _NUMERAL.fullmatch(text[1:-1] if bracketed else text)):
        return Numeral()
    sign = parts["sign"] + parts["inner"] + (parts["last"] or "")
    # Accountants write a loss in brackets.
    sign += "-" * (bracketed + bool(parts["open"]))
    if len(sign) > 1:
        return Numeral()
    digits, power, currency = parts["digits"], parts["power"] or "", parts["currency"] or ""
    by_point, by_comma = (_value(sign, d, power) for d in (digits, digits.translate(_SWAPPED)))
    # $1,234 is over a thousand. $1.234 may be so too, in pesos.
    if currency in _POINT_CURRENCIES and "," in digits and not math.isnan(by_point):
        by_comma = math.nan
    if power and "," in digits and "." not in digits:
        by_point = math.nan
    return Numeral(by_point, by_comma, _singular(currency + (parts["unit"] or "")), digits)


def proven_mark(numerals: Iterable[Numeral]) -> str:
    """The decimal mark that some texts show and none contradicts, if there is one."""
    marks = {numeral.decimal_mark for numeral in numerals} - {""}
    return marks.pop() if len(marks) == 1 else ""


def groups_thousands(numerals: Iterable[Numeral], mark: str) -> bool:
    """Whoever writes decimals as 1,730 would not write 880, but 880,000."""
    digits = [numeral.digits for numeral in numerals]
    padded = any(mark in text and text.endswith("0") for text in digits)
    return padded and any(text.isdigit() and len(text) <= 3 and text != "0" for text in digits)


def may_be_minutes(text: str) -> bool:
    """Of a duration such as 59:08, which is read as hours and minutes."""
    return text.count(":") == 1 and text.replace(":", "").isdigit()


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit, re.IGNORECASE))


def truth_of(value: str) -> object:
    return TRUTHS.get(value.casefold(), likeness(value))


def are_answers(values: list[str]) -> bool:
    """Yes and no, perhaps beside "unknown". Another letter or a number shows them to be codes."""
    words = {value.casefold() for value in values}
    truths, others = {TRUTHS[word] for word in words & TRUTHS.keys()}, words - TRUTHS.keys()
    are_codes = bool(words & {"t", "f"} and words & {"y", "n"})
    are_codes |= len(others) > _OTHER_ANSWERS or any(len(w) < 3 or w[0].isdigit() for w in others)
    # A box that is ticked, or else left blank.
    is_tick = truths == {1} and not others
    return is_tick or (truths == {0, 1} and not are_codes)


def _value(sign: str, digits: str, power: str) -> float:
    if not _WITH_POINT.fullmatch(digits):
        return math.nan
    return float(sign + re.sub("[,' ]", "", digits) + power)


def _singular(unit: str) -> str:
    """1 month and 2 months have one unit, unlike 1 m and 2 ms."""
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit


def _seconds(text: str) -> float | None:
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1])
        if clock[4]:
            hours = hours % 12 + 12 * (clock[4].lower() == "p")
        return 3600 * hours + 60 * int(clock[2]) + float(clock[3] or 0)
    if _DAYS_AND_CLOCK.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return pd.Timedelta(text).total_seconds()
    return None
