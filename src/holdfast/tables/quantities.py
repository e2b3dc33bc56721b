"""A column of numbers. In training one value can settle what the others mean.

In new rows none does. A cell is read by itself and training's `Notation`, and its neighbours can
only have the column refused. So a row has one reading in every batch that is accepted.
"""

import numbers
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.tables.cells import BLANKS, distinct, is_numeric, refuse, text_of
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

# Keys in a table's `attrs`: the decimal mark that its file shows, and whether semicolons part its
# fields, which mostly go with decimal commas.
FILE_MARK, SEMICOLONS = "decimal mark", "semicolons"

# Zeros before a smaller share of the rows are slips.
_PADDED_SHARE = 0.05
_WIDTH_OF_CODES = 4
_FIRST_ROWS = 30
# A new number may lie well outside training's range without being in another notation.
_CLEARLY_NEARER = np.log(20)
# A column that goes no higher holds fractions, and not percentages.
_LARGEST_FRACTION = 1.5
_POINT_MAY_GROUP = r"^[+-]?[1-9]\d?\d?\.\d{3}$"
_WRITE_PLAINLY = "Save the column with no thousands separators, and with a decimal point"
_SECONDS = {DURATION: 1, "day": 86_400}
_MULTIPLES = ("\u2030", "k", "bn", "thousand", "million", "billion")


@dataclass(frozen=True)
class Notation:
    """How a column was written, and where its numbers lay. It settles what new rows leave open."""

    # The marks that are decimal. Whole numbers show none.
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
    try:
        # Failing on a whole column of words is slow.
        for some in (texts[:_FIRST_ROWS], texts):
            blank = pc.is_in(pc.utf8_lower(some), pa.array(BLANKS, pa.large_string()))
            plain = pc.if_else(blank, None, some).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return column
    if np.isinf(plain).any() or pc.any(pc.match_substring_regex(texts, r"^0\d+$")).as_py():
        return column
    pointed = texts.filter(pc.match_substring(texts, "."))
    after_commas |= column.attrs.get(FILE_MARK) == "," or column.attrs.get(SEMICOLONS, False)
    may_group = pc.match_substring_regex(pointed, _POINT_MAY_GROUP)
    if after_commas and pc.any(may_group).as_py():
        return column
    if len(pointed) < np.isfinite(plain).sum() and pc.all(may_group).as_py():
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


def to_numbers(column: pd.Series) -> Floats:
    """The column as finite floats, with NaN for blanks."""
    return read_numbers(column)[0]


def read_numbers(column: pd.Series, trained: Notation | None = None) -> tuple[Floats, Notation]:
    """The numbers, in the unit of training if there was one, and how they are written."""
    mark, unit = "", ""
    if pd.api.types.is_timedelta64_dtype(column):
        column, unit = column.dt.total_seconds(), DURATION
    if is_numeric(plain := typed(column, bool(trained and "," in trained.mark))):
        found = plain.to_numpy(dtype=float, na_value=np.nan)
    else:
        found, mark, unit = _read_texts(column, trained)
    refuse(
        column, np.isinf(found), "an infinite value. Replace it with a number or a missing value"
    )
    known = found[~np.isnan(found)]
    if not mark and (known % 1).any():
        mark = "."
    if trained and known.any():
        found = found * _conversion(column, found, unit, trained)
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    return found, Notation(mark, unit, float(low), float(high))


def _read_texts(column: pd.Series, trained: Notation | None) -> tuple[Floats, str, str]:
    cells = _Cells.read(column, truths=bool(trained and (trained.low, trained.high) == (0, 1)))
    unit = cells.usual_unit()
    refuse(
        column,
        ~cells.spread(cells.fit(unit), True),
        "which is not a plain number like the others. Write numbers like 1234.5, all in one unit, "
        "and leave unknown ones empty",
    )
    by_point, by_comma = (cells.spread([n[i] for n in cells.numerals], np.nan) for i in (0, 1))
    numbers, mark = np.where(np.isnan(by_point), by_comma, by_point), proven_mark(cells.numerals)
    is_open = (by_point < by_comma) | (by_point > by_comma)
    if is_open.any():
        mark = mark or _suggested_mark(cells.numerals, column.attrs.get(FILE_MARK, ""))
        if trained is None:
            mark = mark or _assumed_mark(column, is_open, abs(by_point) > abs(by_comma))
            takes_comma = np.full(len(column), mark == ",")
        else:
            takes_comma = _takes_comma(by_point, by_comma, trained, SEMICOLONS in column.attrs)
            refuse(
                column,
                is_open & (mark == np.where(takes_comma, ".", ",")),
                "which training's notation reads one way, and the values around it another. "
                f"{_WRITE_PLAINLY}",
            )
        numbers = np.where(is_open & takes_comma, by_comma, numbers)
    if unit == DURATION:
        _refuse_minutes(column, by_point)
    return numbers, mark, unit


def _suggested_mark(numerals: list[Numeral], of_file: str) -> str:
    """The decimal mark of values like 1,234, if the column's others or the file tell it."""
    if not any(numeral.decimal_mark for numeral in numerals):
        if groups_thousands(numerals, ","):
            return "."
        if groups_thousands(numerals, "."):
            return of_file or ","
    return of_file


def _assumed_mark(column: pd.Series, is_open: np.ndarray, has_comma: np.ndarray) -> str:
    """Where nothing tells it, a point is decimal, unless the file has semicolons."""
    refuse(
        column,
        is_open & (has_comma | (SEMICOLONS in column.attrs)),
        f"where the mark may separate thousands or decimals. {_WRITE_PLAINLY}",
    )
    return "."


def _takes_comma(
    by_point: Floats, by_comma: Floats, trained: Notation, has_semicolons: bool
) -> np.ndarray:
    """For new values like 1,234 and 1.234, whether each is read with a decimal comma."""
    has_comma = abs(by_point) > abs(by_comma)
    if len(trained.mark) > 1:
        return has_comma
    # After whole numbers, either mark is most likely to group thousands.
    usual = np.full(len(by_point), trained.mark == ",") if trained.mark else ~has_comma
    nearer = _outside(by_point, trained) - _outside(by_comma, trained)
    found = np.where(abs(nearer) > _CLEARLY_NEARER, nearer > 0, usual)
    # A plain 1.234 stays what every program takes it for, unless something speaks of commas.
    return found & (has_comma | has_semicolons | (trained.mark == ","))


@np.errstate(divide="ignore", invalid="ignore")
def _outside(numbers: Floats, trained: Notation) -> Floats:
    """How far each lies from training's range, as the log of a ratio."""
    return abs(np.log(abs(np.clip(numbers, trained.low, trained.high) / numbers) + 1e-9))


def _refuse_minutes(column: pd.Series, seconds: Floats) -> None:
    """A race's times go from 59:08 to 1:02:03, where those of a clock have hours throughout."""
    of_row, cells = distinct(column)
    short = np.array([*(may_be_minutes(str(cell).strip()) for cell in cells), False])[of_row]
    full = seconds[~short & ~np.isnan(seconds)]
    refuse(
        column,
        short & (seconds > max(full.max(), _SECONDS["day"]) if len(full) else False),
        "which may be hours and minutes, or minutes and seconds. Write it like 0:59:08",
    )


def _conversion(column: pd.Series, found: Floats, unit: str, notation: Notation) -> float:
    """The factor from the unit of new rows to that of training."""
    if unit.lower() == (trained := notation.unit).lower():
        return 1
    if unit in _SECONDS and trained in _SECONDS:
        return _SECONDS[unit] / _SECONDS[trained]
    had = "training had " + {"": "plain numbers", DURATION: "times"}.get(trained, repr(trained))
    given = abs(found) > 0
    if (unit and trained) or {unit, trained} & {DURATION, *_MULTIPLES}:
        refuse(column, given, f"but {had}. Convert the column")
    if "%" not in (unit, trained):
        return 1
    # A workbook holds 0.45 where its CSV shows 45%. Training's range tells which is meant.
    factor = 0.01 if unit else 100
    nearer = _outside(found, notation) - _outside(factor * found, notation)
    are_fractions = max(-notation.low, notation.high) <= _LARGEST_FRACTION
    converts = (nearer > 0) | ((nearer == 0) & bool(unit) & are_fractions)
    is_settled = bool(unit) or (nearer[given] != 0).any()
    is_mixed = converts[given].any() and not converts[given].all()
    refuse(
        column,
        given & (is_mixed or not is_settled),
        f"but {had}, and it may be a fraction or a percentage. Write the column as in training",
    )
    return factor if converts[given].all() else 1


def _numeral(value: object, truths: bool) -> Numeral | None:
    if (text := text_of(value)) is None:
        return None
    if isinstance(value, numbers.Real):
        return Numeral(float(value), float(value))
    if truths and (word := text.lower()) in TRUTHS:
        return Numeral(TRUTHS[word], TRUTHS[word])
    return read_numeral(text)
