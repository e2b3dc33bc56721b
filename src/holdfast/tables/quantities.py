"""A column of numbers, in which one value can settle what the others mean."""

import numbers
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.errors import warn
from holdfast.tables.cells import BLANKS, distinct, first_of, is_numeric, refuse, text_of
from holdfast.tables.numerals import (
    DURATION,
    TRUTHS,
    Numeral,
    groups_thousands,
    is_currency,
    may_be_minutes,
    proven_mark,
    read_numeral,
)

# The key in a table's `attrs` of the decimal mark that its file shows.
FILE_MARK = "decimal mark"
# In its place where a file shows none but has semicolons, which mostly go with decimal commas.
SEMICOLONS = ";"

# Zeros before a smaller share of the rows are slips.
_PADDED_SHARE = 0.05
_WIDTH_OF_CODES = 4
_FIRST_ROWS = 30
# A new number may lie a little outside training's range without being in another notation.
_CLEARLY_NEARER = np.log(3)
_POINT_MAY_GROUP = r"^[+-]?[1-9]\d?\d?\.\d{3}$"
_SECONDS = {DURATION: 1, "day": 86_400}
_MULTIPLES = ("%", "\u2030", "k", "bn", "thousand", "million", "billion")


@dataclass(frozen=True)
class Notation:
    """How a column was written, and where its numbers lay. It settles what new rows leave open."""

    # The decimal mark, if any showed.
    mark: str
    unit: str
    low: float
    high: float


@dataclass(frozen=True)
class _Cells:
    """A column's different values."""

    of_row: Codes
    numerals: list[Numeral]
    rows: Codes

    @classmethod
    def read(cls, column: pd.Series, truths: bool = False) -> "_Cells":
        raw, values = distinct(column)
        found = [_numeral(value, truths) for value in values]
        filled = np.array([numeral is not None for numeral in found] + [False])
        of_row = np.where(filled, np.cumsum(filled) - 1, MISSING)[raw]
        numerals = [numeral for numeral in found if numeral is not None]
        return cls(of_row, numerals, np.bincount(of_row + 1, minlength=len(numerals) + 1)[1:])

    def spread(self, values: list, blank: object) -> np.ndarray:
        return np.array([*values, blank])[self.of_row]

    def usual_unit(self) -> str:
        rows: Counter[str] = Counter()
        for numeral, count in zip(self.numerals, self.rows, strict=True):
            rows[numeral.unit] += count * (numeral.by_point != 0)
        named = [unit for unit in rows if unit]
        if len(named) == 1 and is_currency(named[0]):
            return named[0]
        return max(rows, key=rows.__getitem__, default="")

    def fit(self, unit: str) -> list[bool]:
        """Which are numbers in this unit. A zero needs none, and a currency is often left out."""
        optional = is_currency(unit)
        return [
            n.is_number and (n.unit == unit or n.by_point == 0 or (optional and not n.unit))
            for n in self.numerals
        ]

    def are_codes(self) -> bool:
        """As postal codes are: padded with zeros by habit, or to one length of some size."""
        digits = [numeral.digits for numeral in self.numerals]
        padded = self.rows[[text.isdigit() and text[0] == "0" and text != "0" for text in digits]]
        if not len(padded) or any(numeral.unit for numeral in self.numerals):
            return False
        by_habit = padded.sum() >= max(_PADDED_SHARE * self.rows.sum(), 2)
        return bool(by_habit or min(map(len, digits)) >= _WIDTH_OF_CODES)


def typed(column: pd.Series, after_commas: bool = False) -> pd.Series:
    """Text that is all plain numbers as floats, and any other column as it is.

    This only saves time: the rules for one value after another give the same. `after_commas` says
    that training had decimal commas, which puts even a plain 1.234 in doubt.
    """
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    texts = pa.array(column.array, pa.large_string())
    blank = pc.is_in(pc.utf8_lower(texts), pa.array(BLANKS, pa.large_string()))
    try:
        plain = pc.if_else(blank, None, texts).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return column
    if np.isinf(plain).any() or pc.any(pc.match_substring_regex(texts, r"^0\d+$")).as_py():
        return column
    pointed = texts.filter(pc.match_substring(texts, "."))
    after_commas |= column.attrs.get(FILE_MARK) in (",", SEMICOLONS)
    in_doubt = after_commas or len(pointed) < np.isfinite(plain).sum()
    if in_doubt and pc.all(pc.match_substring_regex(pointed, _POINT_MAY_GROUP)).as_py():
        return column
    return pd.Series(plain, column.index, name=column.name, copy=True)


def looks_numeric(column: pd.Series) -> bool:
    """Whether every value is a number in one unit, and they are not zero-padded codes."""
    if is_numeric(column) or pd.api.types.is_timedelta64_dtype(column):
        return True
    if not all(numeral.is_number for numeral in _Cells.read(column.head(_FIRST_ROWS)).numerals):
        return False
    cells = _Cells.read(column)
    return all(cells.fit(cells.usual_unit())) and not cells.are_codes()


def to_numbers(column: pd.Series, decimal_comma: bool = False) -> Floats:
    """The column as finite floats, with NaN for blanks. `decimal_comma` settles 1,234."""
    # Of two readings, the decimal one is that below a thousand.
    return read_numbers(column, Notation(",", "", -1000, 1000) if decimal_comma else None)[0]


def read_numbers(column: pd.Series, trained: Notation | None = None) -> tuple[Floats, Notation]:
    """The numbers, in the unit of training if there was one, and how they are written."""
    mark, unit = "", ""
    if pd.api.types.is_timedelta64_dtype(column):
        column, unit = column.dt.total_seconds(), DURATION
    if is_numeric(plain := typed(column, bool(trained and trained.mark == ","))):
        found = plain.to_numpy(dtype=float, na_value=np.nan)
    else:
        found, mark, unit = _read_texts(column, trained)
    refuse(column, np.isinf(found), "an infinite value. Replace it with a number or a blank")
    known = found[~np.isnan(found)]
    if not mark and (known % 1).any():
        mark = "."
    if trained and known.any():
        found = found * _conversion(column, found, unit, trained)
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    return found, Notation(mark, unit, float(low), float(high))


def with_fixed_mark(column: pd.Series, decimal_comma: bool) -> Floats:
    """The rule of saved models of format 1: a point is decimal, and a comma if training's were."""
    found = to_numbers(column, decimal_comma)
    if is_numeric(typed(column, decimal_comma)):
        return found
    cells = _Cells.read(column)
    has_point = any("." in numeral.digits for numeral in cells.numerals)
    if not (decimal_comma or has_point):
        return found
    fixed = cells.spread([n.by_point if has_point else n.by_comma for n in cells.numerals], np.nan)
    fixed = np.where(np.isnan(fixed), found, fixed)
    if (differs := abs(fixed - found) > 0).any():
        row = int(differs.argmax())
        warn(
            f"{first_of(column, differs)}, which this older model reads as "
            f"{fixed[row]:g}, and a new one as {found[row]:g}. Remove any thousands marks."
        )
    return fixed


def _read_texts(column: pd.Series, trained: Notation | None) -> tuple[Floats, str, str]:
    cells = _Cells.read(column, truths=bool(trained and (trained.low, trained.high) == (0, 1)))
    unit = cells.usual_unit()
    refuse(
        column,
        ~cells.spread(cells.fit(unit), True),
        "which is not a plain number like the others. Write numbers like 1234.5, all in one unit, "
        "and leave unknown ones blank",
    )
    by_point, by_comma = (cells.spread([n[i] for n in cells.numerals], np.nan) for i in (0, 1))
    open_rows = (by_point < by_comma) | (by_point > by_comma)
    mark = proven_mark(cells.numerals)
    if not mark and open_rows.any():
        readings = {".": by_point[open_rows], ",": by_comma[open_rows]}
        mark = _settle(cells.numerals, column.attrs.get(FILE_MARK, ""), trained, readings)
        mark = _checked_mark(column, open_rows, mark, readings)
    if unit == DURATION:
        _warn_of_minutes(column, by_point)
    first, second = (by_comma, by_point) if mark == "," else (by_point, by_comma)
    return np.where(np.isnan(first), second, first), mark, unit


def _settle(
    numerals: list[Numeral], of_file: str, trained: Notation | None, readings: dict[str, Floats]
) -> str:
    """The decimal mark of values like 1,234, if the column, the file or training tells it."""
    shown = "" if of_file == SEMICOLONS else of_file
    if not any(numeral.decimal_mark for numeral in numerals):
        if groups_thousands(numerals, ","):
            return "."
        if groups_thousands(numerals, "."):
            shown = shown or ","
    has_comma = any("," in numeral.digits for numeral in numerals)
    if not trained or (shown and trained.mark in (shown, "")):
        return shown
    if not (shown or has_comma or of_file or trained.mark == ","):
        return "."
    # A few rows show a mark by chance, as the answer 1,2 does. Training's range is surer.
    outside = {mark: _outside(read, trained) for mark, read in readings.items()}
    expected = shown or trained.mark
    if abs(outside["."] - outside[","]) > (_CLEARLY_NEARER if expected else 0):
        return min(outside, key=outside.__getitem__)
    return expected


def _checked_mark(
    column: pd.Series, open_rows: np.ndarray, mark: str, readings: dict[str, Floats]
) -> str:
    """With no mark settled, a point is decimal and a comma is refused."""
    of_file = column.attrs.get(FILE_MARK)
    if not mark:
        refuse(
            column,
            open_rows & (abs(readings["."]) > abs(readings[","])).any(),
            "where the comma may mark thousands or decimals. Save the column with no thousands "
            "separators, and with a decimal point",
        )
    if not mark and of_file == SEMICOLONS:
        warn(
            f"{first_of(column, open_rows)}, and such values are read as decimals. If the point "
            "separates thousands, save the file without it."
        )
    elif mark and of_file in readings and of_file != mark:
        warn(
            f"{first_of(column, open_rows)}, which is read as {readings[mark][0]:g}, though the "
            f"file's other columns suggest {readings[of_file][0]:g}. Save it with no thousands "
            "marks, and with a decimal point."
        )
    return mark or "."


def _outside(numbers: Floats, trained: Notation) -> float:
    """How far the farthest lies from training's range, as the log of a ratio."""
    return abs(np.log(abs(np.clip(numbers, trained.low, trained.high) / numbers) + 1e-9)).max()


def _warn_of_minutes(column: pd.Series, seconds: Floats) -> None:
    """A race's times go from 59:08 to 1:02:03, where those of a clock have hours throughout."""
    of_row, cells = distinct(column)
    short = np.array([*(may_be_minutes(str(cell).strip()) for cell in cells), False])[of_row]
    full = seconds[~short & ~np.isnan(seconds)]
    if len(full) and (longer := short & (seconds > max(full.max(), _SECONDS["day"]))).any():
        warn(
            f"{first_of(column, longer)}, which is read as hours and minutes. If it is minutes and "
            "seconds, write it like 0:59:08."
        )


def _conversion(column: pd.Series, found: Floats, unit: str, notation: Notation) -> float:
    if unit.lower() == (trained := notation.unit).lower():
        return 1
    if unit in _SECONDS and trained in _SECONDS:
        return _SECONDS[unit] / _SECONDS[trained]
    had = "training had " + {"": "plain numbers", DURATION: "times"}.get(trained, repr(trained))
    if unit and (trained or unit == DURATION):
        refuse(column, abs(found) > 0, f"but {had}. Convert the column")
    factor, given = 1.0, found[abs(found) > 0]
    if "%" in (unit, trained):
        # A workbook holds 0.45 where its CSV shows 45%.
        factor = min(1, 0.01 if unit else 100, key=lambda by: _outside(by * given, notation))
    if unit in _MULTIPLES or trained in (*_MULTIPLES, DURATION):
        warn(
            f"{first_of(column, abs(found) > 0)}, but {had}. It is read as "
            f"{factor * given[0]:g}{' seconds' if trained == DURATION else trained}."
        )
    return factor


def _numeral(value: object, truths: bool) -> Numeral | None:
    if (text := text_of(value)) is None:
        return None
    if isinstance(value, numbers.Real):
        return Numeral(float(value), float(value))
    if truths and (word := text.lower()) in TRUTHS:
        return Numeral(TRUTHS[word], TRUTHS[word])
    return read_numeral(text)
