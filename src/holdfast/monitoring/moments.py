"""Where each cell's rows lay in training, and how far new rows are from a mix of those cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.features.views import Matrix
from holdfast.model.reference import Moments
from holdfast.monitoring.linear import mean_and_variance

_MOST_FEATURES = 400
# The mean of a feature that few rows have is far from normal.
_LEAST_SHARE_OF_A_FEATURE = 0.01
_ROWS_FOR_OVERLAP = 3000


class Misfit(NamedTuple):
    """The mean squared distance of the moments from those expected, less that of chance."""

    size: float
    error: float
    # The position of the scaled feature that is farthest off.
    worst: int | None


def fit_moments(features: Matrix, cell: Codes, shape: tuple[int, ...]) -> Moments:
    """`shape` is the number of classes, and of the attributes' values."""
    features, cell, (classes, values) = features[cell != MISSING], cell[cell != MISSING], shape
    (centre, variances), filled = (
        mean_and_variance(features),
        np.ravel((features != 0).mean(axis=0)),
    )
    usable = (variances > 1e-9) & (filled >= _LEAST_SHARE_OF_A_FEATURE)
    chosen = np.sort(np.argsort(-variances * usable)[: min(usable.sum(), _MOST_FEATURES)])
    centred = _centred(features, chosen, centre[chosen])
    direction = _of_classes(centred, variances[chosen] ** 0.5, cell // values, classes)
    statistics = _statistics(centred, direction)
    variances = statistics.var(axis=0, dtype=float).clip(min=1e-9)

    some = statistics[:: len(cell) // _ROWS_FOR_OVERLAP + 1]
    standard = (some - some.mean(axis=0)) / variances**0.5
    overlap = np.square(standard.T @ standard / len(some)).sum()
    return Moments(
        features=chosen,
        centre=centre[chosen],
        direction=direction,
        means=_means(statistics, cell, classes * values),
        variances=variances,
        rows=np.bincount(cell, minlength=classes * values),
        freedom=float(max(len(variances) ** 2 / max(overlap, 1), 1)),
    )


def mean_statistics(moments: Moments, features: Matrix) -> Floats:
    centred = _centred(features, moments.features, moments.centre)
    return _statistics(centred, moments.direction).mean(axis=0, dtype=float)


def misfit(moments: Moments, shares: Floats, means: Floats, rows: int) -> Misfit:
    chance = 1 / rows + float(shares**2 @ (1 / moments.rows.clip(min=1)))
    error = chance * (2 / moments.freedom) ** 0.5
    if not len(means):
        return Misfit(0.0, error, None)
    squares = np.square(means - shares @ moments.means) / moments.variances
    worst = moments.features[squares.reshape(2, -1).sum(axis=0).argmax()]
    return Misfit(float(squares.mean()) - chance, error, int(worst))


def _centred(features: Matrix, chosen: Codes, centre: Floats) -> Floats:
    taken = features[:, chosen]
    return (taken.toarray() if sparse.issparse(taken) else taken) - centre.astype(np.float32)


def _of_classes(centred: Floats, deviations: Floats, y: Codes, classes: int) -> Floats:
    """The direction in which their means differ most. Along it, rows have unit variance."""
    if not len(deviations):
        return deviations
    weights = np.bincount(y, minlength=classes)[:, None] ** 0.5
    apart = weights * _means(centred, y, classes) / deviations
    direction = np.linalg.svd(apart, full_matrices=False)[2][0] / deviations
    return direction / max((centred @ direction).std(), 1e-9)


def _statistics(centred: Floats, direction: Floats) -> Floats:
    score = np.tanh(centred @ direction.astype(centred.dtype))
    return np.hstack([centred, centred * score[:, None]])


def _means(values: Floats, group: Codes, groups: int) -> Floats:
    shares = 1 / np.bincount(group)[group]
    return sparse.csr_array((shares, (group, np.arange(len(group)))), (groups, len(group))) @ values
