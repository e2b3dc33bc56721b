"""Accuracy over weighted rows, and how sure it is."""

from statistics import NormalDist

import numpy as np

from holdfast.groups import Floats

CONFIDENCE = 0.9


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size: how many unweighted rows are as informative."""
    return float(weights.sum() ** 2 / (np.square(weights).sum() or 1))


def wilson_interval(accuracy: float, rows: float) -> tuple[float, float]:
    """The Wilson score interval, which stays wide for few rows even if all are right."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (accuracy * rows + z**2 / 2) / (rows + z**2)
    half = z * (accuracy * (1 - accuracy) * rows + z**2 / 4) ** 0.5 / (rows + z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)
