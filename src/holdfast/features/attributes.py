"""Attribute and environment columns as codes. A blank is MISSING, wherever it comes from."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from holdfast.base.groups import (
    MISSING,
    Coded,
    Codes,
    Floats,
    bin_codes,
    bin_edges,
    bin_names,
    combine,
    count,
    sizes,
)
from holdfast.errors import HoldfastError
from holdfast.tables.cells import factorize, is_declared, refuse_na_among_codes
from holdfast.tables.quantities import looks_numeric, to_numbers

MAX_VALUES = 10_000

_ALWAYS_DISCRETE = 20
_BINS = 5
_BINS_FOR_TREND = 20


@dataclass(frozen=True)
class AttributeValues:
    """A column as it reads without the labels."""

    codes: Codes
    # Where it has enough different numbers to be a quantity.
    numbers: Floats | None = None
    # A trained model's bins, in place of those that these rows would give.
    fixed_edges: list[float] | None = None
    keeps_case: bool = False

    @classmethod
    def read(cls, column: pd.Series, may_bin: bool = True) -> "AttributeValues":
        codes, values = factorize(column)
        may_bin &= not is_declared(column)
        if may_bin and len(values) > _ALWAYS_DISCRETE and looks_numeric(column):
            return cls(codes, to_numbers(column))
        refuse_na_among_codes(column)
        return cls(codes, keeps_case=is_declared(column))

    def take(self, rows: Codes) -> "AttributeValues":
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(self, codes=self.codes[rows], numbers=numbers)

    def edges(self, y: Codes | None) -> list[float]:
        """Those of a quantity's bins, or none. Labels tell codes from a count of something."""
        if self.fixed_edges is not None or self.numbers is None:
            return self.fixed_edges or []
        known = self.codes != MISSING
        numbers = self.numbers[known]
        if not known.any() or numbers.min() == numbers.max():
            return []
        if y is None or (numbers % 1).any() or not _are_codes(numbers, y[known]):
            return bin_edges(numbers, _BINS)
        return []


@dataclass(frozen=True)
class AttributeEncoder:
    name: str
    # For a quantity, where one bin ends and the next begins. Groups are reported by these.
    edges: list[float]
    # Whether it was declared as categories, so that its values stay as they are written.
    keeps_case: bool = False

    @classmethod
    def fit(
        cls, column: pd.Series, may_bin: bool = True, y: Codes | None = None
    ) -> "AttributeEncoder":
        name, values = str(column.name), AttributeValues.read(column, may_bin)
        if not (edges := values.edges(y)):
            refuse_too_many_values(name, values.codes)
        return cls(name, edges, values.keeps_case)

    def encode(self, column: pd.Series) -> Coded:
        if not self.edges:
            return factorize(column, self.keeps_case)
        return bin_codes(to_numbers(column), self.edges), bin_names(self.edges)

    def read(self, column: pd.Series) -> AttributeValues:
        """New rows of the column, to be binned as in training."""
        numbers = to_numbers(column) if self.edges else None
        return AttributeValues(self.encode(column)[0], numbers, self.edges)


def refuse_too_many_values(name: str, codes: Codes) -> None:
    values, rows = count(codes), (codes != MISSING).sum()
    if values > min(MAX_VALUES, max(rows / 2, _ALWAYS_DISCRETE)):
        raise HoldfastError(
            f"{name!r} has {values} different values in {rows} rows: too many to form groups (at "
            f"most {MAX_VALUES}, with two rows each on average). Merge them, or write a "
            "continuous value such as a date as numbers."
        )


def _are_codes(numbers: Floats, y: Codes) -> bool:
    """Whether the label goes with single values much more than with their order."""

    def chi_square(code: Codes) -> tuple[float, int]:
        excess = sizes(combine([code, y], len(y))) * len(y) / sizes(code) / sizes(y) - 1
        freedom = (count(code) - 1) * (count(y) - 1)
        return excess.sum() - freedom, freedom

    by_value, freedom = chi_square(np.unique(numbers, return_inverse=True)[1])
    by_order, _ = chi_square(np.searchsorted(bin_edges(numbers, _BINS_FOR_TREND), numbers))
    return by_value - by_order > max(by_order / 2, 5 * (2 * freedom) ** 0.5)
