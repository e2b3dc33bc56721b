"""A numeric label: standardised for training, and in bins wherever something is given it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError
from holdfast.model.attributes import bin_edges
from holdfast.tables.values import refuse, to_numbers

_ROWS_PER_BIN = 100
_FEWEST_BINS, _MOST_BINS = 2, 16
_BINS_IN_REPORTS = 3


@dataclass(frozen=True)
class Target:
    centre: float
    spread: float
    # Groups are reported by the label's thirds.
    edges: list[float]
    # The edges of `label_bins`.
    bins: list[float]

    @classmethod
    def fit(cls, numbers: Floats) -> "Target":
        edges = bin_edges(numbers, _BINS_IN_REPORTS)
        return cls(float(numbers.mean()), float(numbers.std()), edges, _training_edges(numbers))

    def standardise(self, numbers: Floats) -> Floats:
        return (numbers - self.centre) / self.spread

    def restore(self, outputs: Floats) -> Floats:
        """[..., 1] -> [...], in the label's units."""
        return self.centre + self.spread * outputs[..., 0]


def label_numbers(labels: pd.Series) -> Floats:
    numbers = to_numbers(labels)
    refuse(labels, np.isnan(numbers), "a blank (NaN) label. Leave such rows out")
    refuse(labels, abs(numbers) > 1e100, "a label that is too large. Rescale the column")
    return numbers


def label_bins(numbers: Floats, name: object) -> Codes:
    """Narrow bins leave little of a tie within them, but each needs rows to balance."""
    if numbers.min() == numbers.max():
        raise HoldfastError(
            f"The label {name!r} has one value in all its {len(numbers)} sample(s). Training "
            "needs two."
        )
    return np.searchsorted(_training_edges(numbers), numbers)


def _training_edges(numbers: Floats) -> list[float]:
    """Each bin has rows, since an edge is the label of one."""
    return bin_edges(numbers, int(np.clip(len(numbers) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)))
