"""Ways to part rows in two. Nothing in the search for them reads a label."""

from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.features.views import Matrix

SMALLEST_SHARE = 0.05


class Split(NamedTuple):
    weights: Floats
    offset: float

    def side(self, matrix: Matrix) -> np.ndarray:
        return matrix @ self.weights > self.offset


class Candidate(NamedTuple):
    split: Split
    # For the rows that were searched: above 0 on one side, and far from 0 where that is plain.
    score: Floats
    is_firm: np.ndarray
    # From 0 to 1: how cleanly the sides part.
    clarity: float

    @property
    def side(self) -> np.ndarray:
        return self.score > 0


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The size of the correlation, or 0 where either does not vary."""
    return abs(correlation(first, second))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-12))


def are_sizeable(side: np.ndarray) -> bool:
    return SMALLEST_SHARE <= side.mean() <= 1 - SMALLEST_SHARE
