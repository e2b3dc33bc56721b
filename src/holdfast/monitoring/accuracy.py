"""Accuracy without labels: what calibrated probabilities promise, give or take their record."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from holdfast.base.groups import Floats
from holdfast.metrics.intervals import CONFIDENCE, effective_rows
from holdfast.model.reference import Backtest

# A few sites may be alike by luck. So their errors are pooled with a usual one, which is this
# share of the model's error rate and counts as so many more sites.
_USUAL_MISS, _USUAL_SITES = 0.1, 3
# Rows unlike any backtest's add this share of the error rate, for each standard deviation by which
# the features' moments lie from where shares would put them. Far out, distance tells no more.
_PER_DEVIATION, _MOST_DEVIATIONS = 0.3, 3.0
# And they cost this share of it, on average.
_LOSS_PER_DEVIATION = 0.2
# A model that hardly errs in training can fall as far as one with this error rate.
_LEAST_ERROR = 0.1


def promised(posterior: Floats, decisions: np.ndarray) -> Floats:
    """Each row's chance of being right. `posterior` is [rows, classes, values]."""
    return posterior.sum(axis=2)[np.arange(len(decisions)), decisions]


def tempered(claimed: float, expected: float, misfit: float) -> float:
    """For rows that have changed in a way that nothing explains. `expected` is what `fit` said.

    Far from training a model is often surer and seldom better. So any gain that it claims fades
    with the distance, and is gone at one standard deviation.
    """
    deviations = _deviations(misfit)
    doubted = max(claimed - expected, 0) * min(deviations, 1)
    loss = _LOSS_PER_DEVIATION * deviations * max(1 - expected, _LEAST_ERROR)
    return max(claimed - doubted - loss, 0.0)


def margin(accuracy: float, rows: int, backtests: Sequence[Backtest], misfit: float) -> float:
    """Half of the interval. `misfit` is the mean squared distance that shares leave unexplained."""
    sizes, claimed, found = np.array([(b.rows, b.claimed, b.accuracy) for b in backtests]).T
    shares, sites = sizes / sizes.sum(), effective_rows(sizes)
    # Each site had a hand in the calibration, which flatters it by its share of the rows.
    misses = (claimed - found) / (1 - shares).clip(min=0.5)
    chance = (found * (1 - found) / sizes) @ shares
    seen, error = max(misses**2 @ shares - chance, 0), 1 - accuracy
    freedom = sites - 1 + _USUAL_SITES
    between = ((sites - 1) * seen + _USUAL_SITES * (_USUAL_MISS * error) ** 2) / freedom
    novelty = (_PER_DEVIATION * _deviations(misfit) * max(error, _LEAST_ERROR)) ** 2
    sampling = max(accuracy * error, 1 / (rows + 2)) * (1 / rows + 1 / sizes.sum())
    level = (1 + CONFIDENCE) / 2
    squares = stats.t.ppf(level, freedom) ** 2 * between
    return float(squares + stats.norm.ppf(level) ** 2 * (novelty + sampling)) ** 0.5


def _deviations(misfit: float) -> float:
    return min(max(misfit, 0) ** 0.5, _MOST_DEVIATIONS)
