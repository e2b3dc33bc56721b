"""Which rows a penalty compares and with what weights, and its NumPy form for whole tables.

Within a stratum, a weighted sum of squared distances over pairs of cells equals a weighted spread
of the cells around their centre. So nothing here or in the kernels forms pairs of cells.

A batch is small, and its cost here is that of the calls: each kind of operation is cold in the
cache after a network's pass. So there are few kinds.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Cells, Codes, Continuum, Floats, renumber

REDUCTIONS = ("mean", "sum")

# The cell and the stratum of rows that take no part. Real ones are numbered from 1.
BLANK = 0

# Codes are used as they are unless that leaves more cells than this for each row.
_SPARE_CELLS = 2
# For a continuous attribute: the standard deviation of ranks, and where its bumps lie.
BANDWIDTH = 12**-0.5
_CENTRES = np.arange(-2, 8) / 5
# So that two rows at opposite ends count as much as two cells do.
SCALE = 4.0


class Layout(NamedTuple):
    """Cells and strata are numbered within each constraint of each batch. Some are empty."""

    # [..., constraints, rows]: each row's cell.
    cell: Codes
    # [..., constraints, cells]: a cell's stratum, a row's part in the cell's mean, the cell's part
    # in the centre of the stratum, and what its squared distance from there counts for.
    stratum: Codes
    in_cell: Floats
    in_stratum: Floats
    vote: Floats

    @property
    def compared(self) -> np.ndarray:
        """Which cells have another beside them in their stratum."""
        return self.in_stratum != self.in_stratum * self.in_stratum

    def run_on(self, codes: Codes) -> Codes:
        """Cells or strata as positions in the flattened arrays."""
        return _run_on(codes, self.vote.shape[-1])


def lay_out(
    stratum: Codes, cell: Codes, cells: int, reduction: str, weights: Floats | float = 1.0
) -> Layout:
    """Codes are [..., constraints, rows], and below `cells`. `weights` are [constraints, 1].

    "sum" adds up all pairs of cells in all strata, as the paper does. "mean" averages them, a pair
    counting n_i * n_j / n_stratum, so that a small cell has a small vote and the scale stays fixed.
    """
    *runs, rows = cell.shape
    if cells > _SPARE_CELLS * rows:
        stratum, cell, cells = _compact(stratum, cells), _compact(cell, cells), rows + 1
    stratum_of = np.zeros((*runs, cells), dtype=np.int64)
    place = _run_on(cell, cells).ravel()
    stratum_of.ravel()[place] = stratum.ravel()
    size = np.bincount(place, minlength=stratum_of.size).reshape(stratum_of.shape).astype(float)
    size[..., BLANK] = 0
    mass = np.minimum(size, 1.0) if reduction == "sum" else size
    parent = _run_on(stratum_of, cells)
    stratum_mass = np.maximum(np.bincount(parent.ravel(), mass.ravel())[parent], 1.0)
    in_stratum = mass / stratum_mass
    if reduction == "sum":
        vote = mass * stratum_mass * weights
    else:
        # A real pair counts at least 1/2. With none, every distance is exactly 0.
        pairs = np.add.reduce(size - size * in_stratum, axis=-1, keepdims=True) / 2
        vote = size * (weights / np.maximum(pairs, 0.5))
    return Layout(cell, stratum_of, 1 / np.maximum(size, 1.0), in_stratum, vote)


def _run_on(codes: Codes, cells: int) -> Codes:
    runs = codes.size // codes.shape[-1]
    return codes if runs == 1 else codes + cells * np.arange(runs).reshape(*codes.shape[:-1], 1)


def _compact(codes: Codes, cells: int) -> Codes:
    joint = renumber(_run_on(codes, cells).ravel()).reshape(codes.shape)
    # The lowest code of a run is BLANK, if it has any such row.
    return (joint - joint.min(-1, keepdims=True)) + (codes.min(-1, keepdims=True) != BLANK)


def bumps(rank: Floats) -> Floats:
    """[...] -> [..., bumps], with inner products in proportion to the Gaussian kernel."""
    return np.exp(-np.square((rank[..., None] - _CENTRES) / BANDWIDTH))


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
        self._of_strata = self._totals @ _totals(stratum[:, None], np.ones((len(stratum), 1))).T
        self._spread_back = self._totals.T.tocsr()
        # Of moving a whole cell at once, as a leaf may. The Hessian's diagonal is nearly 0.
        self.curvature = 2 * gain * weights

    def totals(self, values: Floats) -> Floats:
        """[rows, columns] -> [totals, columns]. The penalty is the sum of their squares."""
        return self._totals @ values - self._of_strata @ (self._means @ values)

    def gradient(self, logits: Floats) -> Floats:
        """[rows, classes]. The totals of a stratum add up to 0, so it needs no more centring."""
        return self._spread_back @ (2 * self.totals(logits))


def _totals(codes: Codes, values: Floats) -> sparse.csr_array:
    """From [rows, entries] of each, the matrix that adds up a column by code."""
    rows = np.repeat(np.arange(len(codes)), codes.shape[1])
    return sparse.csr_array((values.ravel(), (codes.ravel(), rows)))
