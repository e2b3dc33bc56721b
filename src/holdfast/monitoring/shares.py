"""The cells' shares among unlabelled rows, and whether they explain those rows.

Saerens et al. (2002), over cells as in Sun et al. (2023). It holds only if each cell looks as it
did, so the features' moments are compared with those that the new shares imply.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.errors import listing
from holdfast.features.views import Matrix
from holdfast.model.ensemble import Adjustment
from holdfast.model.reference import CellModel, Moments
from holdfast.monitoring.cells import ScoredInputs, cell_probabilities, mean_and_variance

_MOST_FEATURES = 400
# The mean of a feature that few rows have is far from normal.
_LEAST_SHARE_OF_A_FEATURE = 0.01
_ROWS_FOR_OVERLAP = 3000

_ROUNDS, _SETTLED = 500, 1e-5
# In standard errors of the misfit: a change is more than the first, and what is left over no more
# than the second, unless it is a very small part of the change. It is never a large part.
_CHANGED, _LEFT_OVER = 8.0, 2.0
_SMALL_PART, _LARGE_PART = 0.05, 0.25
_AS_WELL = 3.0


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


@dataclass(frozen=True, eq=False)
class NewShares:
    cells: CellModel
    # [rows, classes, values]: each row's cell under the shares of the calibration.
    usual: Floats
    # [classes, values]
    shares: Floats
    # Under the shares of training, and under the new ones.
    before: Misfit
    after: Misfit
    # The rows' moments.
    means: Floats
    # The other explanation: training's shares, and an offset in one column. What each such leaves.
    offsets: Mapping[str, Misfit] = field(default_factory=dict)

    @property
    def trained(self) -> Floats:
        rows = self.cells.moments.rows
        return rows.reshape(self.shares.shape) / rows.sum()

    @property
    def subject(self) -> str:
        ties = (
            f" and their correlation with {listing(self.cells.attributes)}"
            if self.cells.values
            else ""
        )
        return f"the class priors{ties}"

    @property
    def has_changed(self) -> bool:
        return self.before.size > _CHANGED * self.before.error

    @property
    def explains(self) -> bool:
        return self.fits and self.offset_column is None

    @property
    def fits(self) -> bool:
        allowed = max(_LEFT_OVER * self.after.error, _SMALL_PART * self.before.size)
        return self.has_changed and self.after.size <= min(allowed, _LARGE_PART * self.before.size)

    @property
    def offset_column(self) -> str | None:
        """A sensor that reads too high or too low, if that explains the rows as well."""
        most = max(self.after.size, 0) + _AS_WELL * self.before.error
        fitting = [name for name, left in self.offsets.items() if left.size <= most]
        return min(fitting, key=lambda name: self.offsets[name].size, default=None)

    def left_by(self, features: Matrix) -> Misfit:
        """Of other features of these rows, under training's shares."""
        means = mean_statistics(self.cells.moments, features)
        return misfit(self.cells.moments, self.trained.ravel(), means, len(self.usual))

    @property
    def adjustment(self) -> Adjustment:
        calibration = self.cells.calibration
        return replace(calibration, bias=calibration.bias + np.log(self.shares / self.cells.shares))

    def followed_by(self, adjustment: Adjustment) -> Floats:
        """The shares that an earlier `adjustment` was made for."""
        return self.cells.shares * np.exp(adjustment.bias - self.cells.calibration.bias)

    def refutes(self, shares: Floats) -> bool:
        found = misfit(self.cells.moments, shares.ravel(), self.means, len(self.usual))
        return found.size > _CHANGED * found.error

    def posterior(self, shares: Floats | None = None) -> Floats:
        return reweighted(
            self.usual, (self.shares if shares is None else shares) / self.cells.shares
        )


def new_shares(cells: CellModel, rows: ScoredInputs, value: Codes | None = None) -> NewShares:
    """`value` has each row's place among the attributes' values, where the rows tell it."""
    usual = cell_probabilities(cells.calibration, rows).clip(min=1e-100)
    if value is not None:
        own = value[:, None, None]
        usual = reweighted(usual, (own == MISSING) | (own == np.arange(usual.shape[2])))
    shares, moments = likeliest_shares(usual, cells.shares), cells.moments
    means = mean_statistics(moments, rows.features)
    before, after = (
        misfit(moments, mix, means, len(usual))
        for mix in (moments.rows / moments.rows.sum(), shares.ravel())
    )
    return NewShares(cells, usual, shares, before, after, means)


def likeliest_shares(usual: Floats, source: Floats) -> Floats:
    """By EM. The `source` shares count as one row for each cell, so that none vanishes."""
    likelihoods, prior = (usual / source).reshape(len(usual), -1), source.size * source.ravel()
    shares = source.ravel()
    for _ in range(_ROUNDS):
        counts = shares * (1 / (likelihoods @ shares) @ likelihoods) + prior
        shares, last = counts / counts.sum(), shares
        if abs(shares - last).max() < _SETTLED:
            break
    return shares.reshape(source.shape)


def reweighted(probabilities: Floats, factors: np.ndarray) -> Floats:
    product = probabilities * factors
    return product / product.sum(axis=(1, 2), keepdims=True)
