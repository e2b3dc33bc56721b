"""How sure a figure over weighted rows is."""

from statistics import NormalDist

import numpy as np
from scipy.special import chdtri

from holdfast.base.groups import Floats

CONFIDENCE = 0.9
# Below this, too much of the shifted distribution is unseen for sampling error to be the doubt.
MIN_COVERAGE = 0.9
# With fewer rows, chance moves a group's accuracy by over 15 points.
ENOUGH_FOR_A_GROUP = 30

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size: how many unweighted rows are as informative."""
    return float(weights.sum() ** 2 / (np.square(weights).sum() or 1))


def wilson_interval(accuracy: float, rows: float) -> tuple[float, float]:
    """The Wilson score interval, which stays wide for few rows even if all are right."""
    centre = (accuracy * rows + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * (accuracy * (1 - accuracy) * rows + _Z**2 / 4) ** 0.5 / (rows + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def rmse_interval(squares: Floats, weights: Floats, rows: float) -> tuple[float, float]:
    """A chi-square interval. It is that of Gaussian errors, or wider if their tails are heavier.

    `rows` is how many independent ones they are worth.
    """
    shares = weights / weights.sum()
    mean = float(shares @ squares)
    variance = float(np.square(shares * (squares - mean)).sum())
    for_tails = 2 * mean**2 / variance if variance else np.inf
    freedom = rows * min(for_tails / effective_rows(weights), 1)
    high, low = chdtri(freedom, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(mean * freedom / high) ** 0.5, float(mean * freedom / low) ** 0.5
