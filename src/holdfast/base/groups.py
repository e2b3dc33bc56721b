"""Integer codes, and the strata and cells that they form. Only combinations that occur count."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int64]
Floats = NDArray[np.floating]
# A column's codes, and the values that they stand for.
Coded = tuple[Codes, list[str]]

MISSING = -1
# From the log-odds of two classes to their logits.
TWO_LOGITS = np.array([-0.5, 0.5])

# Up to this many possible codes for each row, counting them is quicker than sorting.
_COUNTING_RANGE = 4


def combine(columns: Sequence[Codes], rows: int) -> Codes:
    """One code, from 0 up, for each combination of values. MISSING where any part is."""
    known = np.ones(rows, dtype=bool)
    for column in columns:
        known &= column != MISSING
    joint = np.zeros(known.sum(), dtype=np.int64)
    for column in columns:
        # Renumbering after each column keeps the product far from overflow.
        joint = renumber(joint * (column.max() + 1) + column[known])
    codes = np.full(rows, MISSING, dtype=np.int64)
    codes[known] = joint
    return codes


def renumber(codes: Codes) -> Codes:
    """Codes that are not negative, in the same order, from 0 up and with no gaps."""
    if codes.max(initial=0) > _COUNTING_RANGE * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def count(codes: Codes) -> int:
    """How many different values occur."""
    return len(np.unique(codes[codes != MISSING]))


def is_grouped(codes: Codes) -> bool:
    """Whether the rows of each code stand together."""
    return bool(np.count_nonzero(np.diff(codes)) < count(codes))


def sizes(codes: Codes, weights: Floats | None = None) -> Any:
    """For each row, how many rows share its code; or their weight."""
    return np.bincount(codes - MISSING, weights)[codes - MISSING]


def resampled(weights: Floats, size: int, rng: np.random.Generator) -> Codes:
    """Positions in proportion to the weights, in order. Each count is within 1 of its share."""
    bounds = np.cumsum(weights)[:-1] * (size / weights.sum())
    return np.searchsorted(bounds, np.arange(size) + rng.random(), side="right")


def as_logits(scores: Floats, outputs: int) -> Floats:
    """Scores as [rows, outputs], where two classes have one score: their log-odds."""
    scores = scores.reshape(len(scores), -1)
    return scores * TWO_LOGITS if outputs == 2 else scores


class Cells(NamedTuple):
    """Each row's stratum and cell under one constraint. Both are MISSING where either is."""

    stratum: Codes
    cell: Codes

    @classmethod
    def of(cls, attribute: Codes, given: Sequence[Codes]) -> "Cells":
        cell = combine([*given, attribute], len(attribute))
        return cls(combine([*given, np.minimum(cell, 0)], len(attribute)), cell)

    @classmethod
    def blank(cls, rows: int) -> "Cells":
        return cls(np.full(rows, MISSING), np.full(rows, MISSING))

    @property
    def vacuous(self) -> bool:
        """Whether no stratum has two cells to compare."""
        return count(self.cell) == count(self.stratum)

    def take(self, rows: Codes) -> "Cells":
        return Cells(self.stratum[rows], self.cell[rows])


def rank_of(numbers: Floats) -> Floats:
    """The share of the rows that lie below each, counting equal ones as half. NaN stays NaN."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    below = ordered.searchsorted(numbers, "left") + ordered.searchsorted(numbers, "right")
    return np.where(np.isnan(numbers), np.nan, below / max(2 * len(ordered), 1))


class Continuum(NamedTuple):
    """Each row's stratum and rank under a constraint on a continuous attribute: it has no cells."""

    stratum: Codes
    rank: Floats

    @classmethod
    def blank(cls, rows: int) -> "Continuum":
        return cls(np.full(rows, MISSING), np.full(rows, np.nan))

    def take(self, rows: Codes) -> "Continuum":
        return Continuum(self.stratum[rows], self.rank[rows])


def bin_edges(numbers: Floats, bins: int) -> list[float]:
    """Quantiles that close all bins but the last. The numbers must not be all alike."""
    # Even where most rows are at the maximum, the others must be set apart from them.
    last = numbers[numbers < numbers.max()].max()
    edges = np.quantile(numbers, np.arange(1, bins) / bins, method="lower")
    return np.unique(edges.clip(max=last)).tolist()


def bin_codes(numbers: Floats, edges: Sequence[float]) -> Codes:
    return np.where(np.isnan(numbers), MISSING, np.searchsorted(edges, numbers))


def bin_names(edges: Sequence[float]) -> list[str]:
    middle = [f"over {low:g}, up to {high:g}" for low, high in pairwise(edges)]
    return [f"up to {edges[0]:g}", *middle, f"over {edges[-1]:g}"]


def group_rows(codes: Codes) -> list[Codes]:
    """The positions of each code that occurs, in the order of the codes."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(renumber(codes)).cumsum()[:-1])
