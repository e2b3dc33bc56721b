"""The mean-difference penalty on all rows at once, in NumPy, for gradient boosting."""

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Cells, Codes, Continuum, Floats, renumber
from holdfast.penalties.hsic import SCALE, bumps


class Dependence:
    """One constraint's penalty as a quadratic form, in which a row counts as often as its weight.

    It is the sum of squared totals of the logits, centred within strata: one total for each cell,
    or for each bump of a continuous attribute in each stratum.
    """

    def __init__(self, constraint: Cells | Continuum, weights: Floats) -> None:
        weights = np.where(constraint.stratum == MISSING, 0.0, weights)
        self._stratum = stratum = renumber(constraint.stratum - MISSING)
        mass = np.bincount(stratum, weights).clip(min=1e-12)
        self._means = _totals(stratum[:, None], (weights / mass[stratum])[:, None])
        if isinstance(constraint, Cells):
            cell = renumber(constraint.cell - MISSING)
            size = np.bincount(cell, weights).clip(min=1e-12)[cell]
            pairs = max(weights @ (1 - size / mass[stratum]) / 2, 0.5)
            codes, basis, gain = cell[:, None], (size * pairs)[:, None] ** -0.5, 1 / pairs
        else:
            basis = bumps(np.nan_to_num(constraint.rank))
            basis -= (self._means @ basis)[stratum]
            spread = max(weights @ np.square(basis).sum(axis=1), 1e-9)
            basis *= np.sqrt(SCALE / (mass[stratum] * spread))[:, None]
            codes = stratum[:, None] * basis.shape[1] + np.arange(basis.shape[1])
            gain = SCALE / max(weights.sum(), 1.0)
        self._totals = _totals(codes, basis * weights[:, None])
        self._spread_back = self._totals.T.tocsr()
        # Of moving a whole cell at once, as a leaf may. The Hessian's diagonal is nearly 0.
        self.curvature = 2 * gain * weights

    def gradient(self, logits: Floats) -> Floats:
        """[rows, classes]. The totals of a stratum add up to 0, so it needs no more centring."""
        centred = logits - (self._means @ logits)[self._stratum]
        return 2 * (self._spread_back @ (self._totals @ centred))


def _totals(codes: Codes, values: Floats) -> sparse.csr_array:
    """From [rows, entries] of each, the matrix that adds up a column by code."""
    rows = np.repeat(np.arange(len(codes)), codes.shape[1])
    return sparse.csr_array((values.ravel(), (codes.ravel(), rows)))
