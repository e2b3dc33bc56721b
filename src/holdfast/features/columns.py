"""Fitted transforms from one column to numeric features. All their state is plain JSON.

Each `read`s a whole column, since one value can settle what the others mean. From any run of the
rows that it read, it then gives *basic* features, which a textbook linear model would get, and
*extra* ones. For trees it gives *raw* ones instead.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.errors import listing, warn
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.text import TextColumn
from holdfast.features.views import Matrix
from holdfast.tables.dates import date_format, to_dates
from holdfast.tables.values import (
    factorize,
    has_decimal_comma,
    is_declared,
    is_numeric,
    likeness,
    looks_numeric,
    positions,
    to_numbers,
    typed,
    warn_of_lookalikes,
    warn_of_merged_case,
)

MAX_CATEGORIES = 10_000

_CLIP = 6.0
# Squares of anything larger would overflow.
_LARGEST = 1e150
_ROWS_PER_PIECE = 100
_MOST_PIECES = 12
# In microseconds, which reach the placeholder years 1 and 9999.
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")


@dataclass(frozen=True)
class NumberColumn:
    """Basic: the standardised value, 0 if blank. Extra: a piecewise-linear code, a blank flag."""

    name: str
    centre: float
    scale: float
    knots: list[float]
    flags_blanks: bool
    decimal_comma: bool = False
    kind: Literal["number"] = "number"

    @classmethod
    def fit(cls, name: str, numbers: Floats, curved: bool) -> "NumberColumn":
        known = numbers[~np.isnan(numbers)].clip(-_LARGEST, _LARGEST)
        if len(known) == 0 or known.min() == known.max():
            return cls(name, 0.0, 0.0, [], 0 < len(known) < len(numbers))
        # One wild value must not flatten the rest of the column.
        low, high = np.quantile(known, [0.01, 0.99], method="nearest")
        tamed = known.clip(low, high) if low < high else known
        knots = _knots(known) if curved else []
        return cls(name, float(tamed.mean()), float(tamed.std()), knots, len(known) < len(numbers))

    def read(self, column: pd.Series) -> Floats:
        # A column that never varied in training can hold anything now.
        if self.scale == 0:
            return np.where(factorize(column)[0] == MISSING, np.nan, 0)
        return to_numbers(column, self.decimal_comma)

    @np.errstate(over="ignore")
    def encode(self, numbers: Floats) -> tuple[Matrix, Matrix]:
        blank = np.isnan(numbers)[:, None]
        filled = np.where(blank, self.centre, numbers[:, None])
        basic = ((filled - self.centre) / (self.scale or np.inf)).clip(-_CLIP, _CLIP)
        knots = np.array(self.knots)
        pieces = ((filled - knots[:-1]) / np.diff(knots)).clip(0, 1)
        pieces -= ((self.centre - knots[:-1]) / np.diff(knots)).clip(0, 1)
        return basic, np.hstack([pieces, blank]) if self.flags_blanks else pieces

    def raw(self, numbers: Floats) -> Floats:
        # Trees that met no blank would read one as 0, which may be far from any usual value.
        filled = numbers if self.flags_blanks else np.where(np.isnan(numbers), self.centre, numbers)
        return filled.clip(-_LARGEST, _LARGEST)[:, None]


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot. A blank has its own feature; a value unseen in training has none."""

    name: str
    values: list[str]
    flags_blanks: bool
    # Whether `values` covered nearly all training rows, so that new ones are a surprise.
    closed: bool
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, column: pd.Series) -> "CategoryColumn":
        codes, values = factorize(column)
        counts = np.bincount(codes[codes != MISSING], minlength=len(values))
        warn_of_lookalikes(column.name, values)
        warn_of_merged_case(column)
        _warn_if_not_categories(str(column.name), values, len(codes))
        common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        kept = [values[code] for code in sorted(common) if counts[code] > 1]
        closed = bool(counts[common][counts[common] > 1].sum() > 0.9 * counts.sum())
        return cls(str(column.name), kept, bool((codes == MISSING).any()), closed)

    def read(self, column: pd.Series) -> Codes:
        found_codes, found = factorize(column, keep_case=True)
        codes, blank = positions(found, self.values)[found_codes], found_codes == MISSING
        unseen = (codes == MISSING) & ~blank
        _warn_of_respelling(
            self.name, [found[code] for code in set(found_codes[unseen])], self.values
        )
        if self.closed and unseen.sum() > max(len(codes) / 3, 5):
            warn(
                f"In {unseen.mean():.0%} of the rows, {self.name!r} has a value that training "
                f"never saw, such as {found[found_codes[unseen][0]]!r}. "
                f"It saw {listing(self.values, 3)}."
            )
        if self.flags_blanks:
            codes[blank] = len(self.values)
        return codes

    def encode(self, codes: Codes) -> tuple[Matrix, Matrix]:
        rows = np.flatnonzero(codes != MISSING)
        shape = (len(codes), len(self.values) + self.flags_blanks)
        one_hot = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=shape)
        return one_hot, np.empty((len(codes), 0))

    def raw(self, codes: Codes) -> Floats:
        return np.where(codes == MISSING, np.nan, codes)[:, None]


@dataclass(frozen=True)
class DateColumn:
    """Time itself, and the place in the year, the week and the day, each as a number."""

    name: str
    format: str
    parts: list[NumberColumn]
    kind: Literal["date"] = "date"

    @classmethod
    def fit(cls, column: pd.Series, form: str) -> "DateColumn":
        parts = _date_parts(to_dates(column, form))
        fitted = [NumberColumn.fit(name, values, curved=True) for name, values in parts.items()]
        return cls(str(column.name), form, fitted)

    def read(self, column: pd.Series) -> Floats:
        parts = _date_parts(to_dates(column, self.format))
        return np.column_stack([parts[part.name] for part in self.parts])

    def encode(self, numbers: Floats) -> tuple[Matrix, Matrix]:
        encoded = [part.encode(values) for part, values in zip(self.parts, numbers.T, strict=True)]
        basic, extra = zip(*encoded, strict=True)
        return np.hstack(basic), np.hstack(extra)

    def raw(self, numbers: Floats) -> Floats:
        return np.hstack([part.raw(of) for part, of in zip(self.parts, numbers.T, strict=True)])


Column = NumberColumn | CategoryColumn | DateColumn | TextColumn | EmbeddedColumn


def fit_column(column: pd.Series, curved: bool) -> Column:
    """Fit the transform that suits the column's values."""
    if is_declared(column):
        return CategoryColumn.fit(column)
    column = typed(column)
    if not is_numeric(column) and (form := date_format(column)):
        return DateColumn.fit(column, form)
    if looks_numeric(column):
        fitted = NumberColumn.fit(str(column.name), to_numbers(column), curved)
        return replace(fitted, decimal_comma=has_decimal_comma(column))
    return CategoryColumn.fit(column)


def _knots(known: Floats) -> list[float]:
    """Quantiles that cut the column into pieces, or none where one straight line is all."""
    distinct, counts = np.unique(known, return_counts=True)
    pieces = int(np.clip(len(known) // _ROWS_PER_PIECE, 2, _MOST_PIECES))
    # A column that is mostly 0 would spend all its quantiles there, so cap each value's count.
    spread = np.repeat(distinct, counts.clip(max=max(len(known) // 50, 1)))
    knots = np.unique(np.quantile(spread, np.linspace(0, 1, pieces + 1), method="nearest"))
    return knots.tolist() if len(knots) > 2 else []


def _date_parts(dates: pd.Series) -> dict[str, Floats]:
    season = 2 * np.pi * dates.dt.day_of_year.to_numpy(dtype=float) / 365.25
    return {
        "time": (dates.dt.as_unit("us") - _EPOCH).dt.total_seconds().to_numpy(dtype=float),
        "season_sine": np.sin(season),
        "season_cosine": np.cos(season),
        "weekday": dates.dt.day_of_week.to_numpy(dtype=float),
        "hour": dates.dt.hour.to_numpy(dtype=float),
    }


def _warn_of_respelling(name: str, unseen: list[str], seen: list[str]) -> None:
    def key(value: str) -> str:
        return value.lstrip("0") if value.isdigit() else likeness(value)

    by_key = {key(value): value for value in seen}
    for value in sorted(unseen):
        if twin := by_key.get(key(value)):
            hint = "Spreadsheets drop leading zeros unless the column is text."
            warn(
                f"{name!r} has {value!r} where training had {twin!r}, and they count as different. "
                + (hint if value.isdigit() else "Spell it as in training.")
            )
            return


def _warn_if_not_categories(name: str, values: list[str], rows: int) -> None:
    if len(values) <= 20:
        return
    texts = pd.Series(values, dtype=object)
    stray = texts[pd.to_numeric(texts.str.replace(",", "."), errors="coerce").isna()]
    if 0 < len(stray) < 0.2 * len(values):
        warn(
            f"Column {name!r} is mostly numbers, but values like {stray.iloc[0]!r} make it "
            "categories. If it is a quantity, correct them or leave them blank."
        )
    elif texts.str.fullmatch(r"-?[\d.,]+ ?[^\W\d]{1,4}").all():
        warn(
            f"Column {name!r} has units, as in {values[0]!r}, which make it categories. Remove "
            "them."
        )
    elif len(values) > rows / 2:
        warn(
            f"Column {name!r} has {len(values)} different values in {rows} rows, so it is of "
            "little use as categories. Name it with --text if it is prose, or with --drop."
        )
