"""Whether what a model says is what happens."""

from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats, renumber

_MOST_BINS, _ROWS_FOR_A_BIN = 10, 30


class Calibration(NamedTuple):
    """Means over bins with about as many rows each."""

    predicted: Floats
    observed: Floats
    # The mean gap between the two.
    error: float


def calibration(predicted: Floats, observed: Floats, weights: Floats | None = None) -> Calibration:
    """Equal predictions share a bin, so that the order of the rows has no effect."""
    weights = np.ones(len(predicted)) if weights is None else weights
    predicted, observed, weights = (v[weights > 0] for v in (predicted, observed, weights))
    bins = int(np.clip(len(predicted) // _ROWS_FOR_A_BIN, 1, _MOST_BINS))
    code = renumber(np.sort(predicted).searchsorted(predicted) * bins // len(predicted))
    mass = np.bincount(code, weights)
    said, seen = (np.bincount(code, weights * values) / mass for values in (predicted, observed))
    return Calibration(said, seen, float(np.average(abs(said - seen), weights=mass)))


def claims(y: Codes, scores: Floats, positive: int = 1) -> tuple[Floats, Floats]:
    """For each row a probability, and whether it came true.

    With two classes it is that of `positive`, and with more that of the likeliest.
    """
    claimed = np.full(len(y), positive) if scores.shape[1] == 2 else scores.argmax(axis=1)
    return scores[np.arange(len(y)), claimed], (y == claimed).astype(float)
