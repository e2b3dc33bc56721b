"""The cells' shares among unlabelled rows, and whether they explain those rows.

Saerens et al. (2002), over cells as in Sun et al. (2023). It holds only if each cell looks as it
did, so the features' moments are compared with those that the new shares imply.
"""

from dataclasses import dataclass, replace

import numpy as np

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.errors import listing
from holdfast.model.adjustment import Adjustment
from holdfast.model.reference import CellModel
from holdfast.monitoring.cells import cell_probabilities
from holdfast.monitoring.linear import Rows
from holdfast.monitoring.moments import Misfit, mean_statistics, misfit

_ROUNDS, _SETTLED = 500, 1e-5
# In standard errors of the misfit: a change is more than the first, and what is left over no more
# than the second, unless it is a very small part of the change. It is never a large part.
_CHANGED, _LEFT_OVER = 8.0, 2.0
_SMALL_PART, _LARGE_PART = 0.05, 0.25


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

    @property
    def trained(self) -> Floats:
        rows = self.cells.moments.rows
        return rows.reshape(self.shares.shape) / rows.sum()

    @property
    def subject(self) -> str:
        ties = f" and their tie to {listing(self.cells.attributes)}" if self.cells.values else ""
        return f"the classes' shares{ties}"

    @property
    def has_changed(self) -> bool:
        return self.before.size > _CHANGED * self.before.error

    @property
    def explains(self) -> bool:
        allowed = max(_LEFT_OVER * self.after.error, _SMALL_PART * self.before.size)
        return self.has_changed and self.after.size <= min(allowed, _LARGE_PART * self.before.size)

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


def new_shares(cells: CellModel, rows: Rows, value: Codes | None = None) -> NewShares:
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
