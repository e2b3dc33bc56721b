"""A numeric label: standardised for training, and in bins wherever something is given it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from holdfast.base.groups import Coded, Codes, Floats, bin_codes, bin_edges, bin_names, rank_of
from holdfast.errors import HoldfastError
from holdfast.metrics.label_kind import LabelKind
from holdfast.tables.cells import refuse
from holdfast.tables.labelled import warn_of_wild_label
from holdfast.tables.quantities import to_numbers

_ROWS_PER_BIN = 100
_FEWEST_BINS, _MOST_BINS = 2, 16
_BINS_IN_REPORTS = 3


@dataclass(frozen=True)
class Quantity(LabelKind):
    centre: float
    spread: float
    # Groups are reported by the label's thirds.
    edges: list[float]
    # The edges of the strata. Each has training rows, since an edge is the label of one.
    bins: list[float]
    # No prediction is below it, not even by rounding.
    floor: float | None = None
    kind: Literal["quantity"] = "quantity"

    group_noun: ClassVar[str] = "the label"

    @classmethod
    def fit(cls, labels: pd.Series) -> tuple[Self, Floats]:
        numbers = _numbers(labels)
        if numbers.min() == numbers.max():
            raise HoldfastError(
                f"The label {labels.name!r} has one value in all its {len(numbers)} sample(s). "
                "Training needs two."
            )
        warn_of_wild_label(labels, numbers)
        return cls._of(numbers, np.ones(len(numbers))), numbers

    @classmethod
    def _of(cls, numbers: Floats, weights: Floats) -> Self:
        if numbers.min() == numbers.max():
            return cls(float(numbers[0]), 1.0, [], [])
        edges, bins = (bin_edges(numbers, n) for n in (_BINS_IN_REPORTS, _bins_for(len(numbers))))
        centre = float(np.average(numbers, weights=weights))
        spread = float(np.sqrt(np.average(np.square(numbers - centre), weights=weights)))
        return cls(centre, spread, edges, bins)

    def refit(self, values: Floats, weights: Floats) -> Self:
        return self._of(values, weights)

    def read(self, labels: pd.Series) -> tuple[Floats, Coded]:
        numbers = _numbers(labels)
        return numbers, (bin_codes(numbers, self.edges), bin_names(self.edges))

    def strata(self, values: Floats) -> Codes:
        return bin_codes(values, self.bins)

    def most_strata(self, rows: int) -> int:
        return _bins_for(rows)

    def ranks(self, values: Floats) -> Floats:
        return rank_of(values)

    def targets(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def prior(self, values: Floats, weights: Floats) -> Floats:
        return np.zeros(1)

    def conversion(self, other: Any) -> tuple[float, float]:
        return self.spread / other.spread, (self.centre - other.centre) / other.spread

    def link(self, outputs: Floats) -> Floats:
        numbers = self.centre + self.spread * np.asarray(outputs[..., 0], dtype=float)
        return numbers if self.floor is None else np.maximum(numbers, self.floor)

    def decide(self, scores: Floats) -> Floats:
        return scores


def _numbers(labels: pd.Series) -> Floats:
    numbers = to_numbers(labels)
    refuse(labels, np.isnan(numbers), "a blank (NaN) label. Leave such rows out")
    refuse(labels, abs(numbers) > 1e100, "a label that is too large. Rescale the column")
    return numbers


def _bins_for(rows: int) -> int:
    """Narrow bins leave little of a tie within them, but each needs rows to balance."""
    return int(np.clip(rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
