"""A column of numbers as features."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Floats
from holdfast.tables.cells import factorize, first_of
from holdfast.tables.quantities import Notation, read_numbers

# A few rows past the range are to be expected of a long tail.
SHARE_TO_WARN_OF = 0.1

CLIP = 6.0
# Squares of anything larger would overflow.
LARGEST = 1e150
_ROWS_PER_PIECE = 100
_MOST_PIECES = 12
# In widths of the training range: how far out a row is far, and how far it is wild.
_FAR, _WILD = 0.25, 10
_TIMES_SMALLER = 20


@dataclass(frozen=True)
class NumberColumn:
    """Basic: the standardised value, 0 if blank. Extra: a piecewise-linear code, a blank flag."""

    name: str
    centre: float
    scale: float
    knots: list[float]
    flags_blanks: bool
    # What trees read for a blank, where training had none.
    filling: float
    # The parts of a date have none.
    notation: Notation | None = None
    kind: Literal["number"] = "number"

    @classmethod
    def fit(cls, column: pd.Series, curved: bool) -> "NumberColumn":
        numbers, notation = read_numbers(column)
        return replace(cls.of(str(column.name), numbers, curved), notation=notation)

    @classmethod
    def of(cls, name: str, numbers: Floats, curved: bool) -> "NumberColumn":
        known = numbers[~np.isnan(numbers)].clip(-LARGEST, LARGEST)
        if len(known) == 0 or known.min() == known.max():
            return cls(name, 0.0, 0.0, [], 0 < len(known) < len(numbers), 0.0)
        # One wild value must not flatten the rest of the column.
        low, high = np.quantile(known, [0.01, 0.99], method="nearest")
        tamed = known.clip(low, high) if low < high else known
        knots = _knots(known) if curved else []
        # The mean would not do: trees cut a flag just above 0, and so would read it as set.
        median = float(np.quantile(known, 0.5, method="lower"))
        has_blanks = len(known) < len(numbers)
        return cls(name, float(tamed.mean()), float(tamed.std()), knots, has_blanks, median)

    @property
    def widths(self) -> tuple[int, int]:
        return 1, max(len(self.knots) - 1, 0) + self.flags_blanks

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest training value, where they are known."""
        if self.notation and self.scale:
            return self.notation.low, self.notation.high
        return (self.knots[0], self.knots[-1]) if self.knots else (-np.inf, np.inf)

    @property
    def undoubted(self) -> tuple[float, float]:
        """A range in which no value draws a doubt."""
        (low, high), reach = self.span, CLIP * self.scale
        least = max(min(low - _FAR * (high - low), self.centre - reach), low - _WILD * (high - low))
        most = min(
            max(high + _FAR * (high - low), self.centre + reach), high + _WILD * (high - low)
        )
        return max(least, low / _TIMES_SMALLER if low > 0 else -LARGEST), min(most, LARGEST)

    def read(self, column: pd.Series) -> Floats:
        # A column that never varied in training can hold anything now.
        if self.scale == 0:
            return np.where(factorize(column)[0] == MISSING, np.nan, 0)
        return read_numbers(column, self.notation)[0]

    @np.errstate(over="ignore")
    def doubt(self, column: pd.Series, numbers: Floats) -> str | None:
        low, high = self.span
        beyond = np.maximum(low - numbers, numbers - high)
        far = (beyond > _FAR * (high - low)) & (abs(numbers - self.centre) > CLIP * self.scale)
        if low > 0:
            far |= (numbers > 0) & (numbers < low / _TIMES_SMALLER)
        if not (far.mean() >= SHARE_TO_WARN_OF or (beyond > _WILD * (high - low)).any()):
            return None
        far |= beyond > _WILD * (high - low)
        return (
            f"{first_of(column, far)}{and_others(far)}, far outside its range in training, "
            f"{low:g} to {high:g}. Check its unit: the model learned nothing of such values."
        )


def and_others(rows: np.ndarray) -> str:
    return f" (and the like in {rows.sum() - 1} more of {len(rows)} rows)" if rows.sum() > 1 else ""


def _knots(known: Floats) -> list[float]:
    """Quantiles that cut the column into pieces, or none where one straight line is all."""
    distinct, counts = np.unique(known, return_counts=True)
    pieces = int(np.clip(len(known) // _ROWS_PER_PIECE, 2, _MOST_PIECES))
    # A column that is mostly 0 would spend all its quantiles there, so cap each value's count.
    spread = np.repeat(distinct, counts.clip(max=max(len(known) // 50, 1)))
    knots = np.unique(np.quantile(spread, np.linspace(0, 1, pieces + 1), method="nearest"))
    return knots.tolist() if len(knots) > 2 else []
