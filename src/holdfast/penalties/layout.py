"""Which rows a penalty compares, and with what weight. This needs codes only, so it is NumPy.

Within a stratum, a weighted sum of squared distances over pairs of cells equals a weighted spread
of the cells around their centre. So nothing here or in the kernels forms pairs of cells.
"""

from typing import NamedTuple

import numpy as np

from holdfast.groups import MISSING, Codes, Floats, renumber

REDUCTIONS = ("mean", "sum")

# Codes are used as they are unless that leaves more empty cells than this for each row.
_SPARE_CELLS = 2


class Layout(NamedTuple):
    """The cells of all batches and constraints, numbered in one run. Some are empty."""

    # [batches, constraints, rows]: each row's cell.
    cell: Codes
    # [batches, constraints, cells]: a cell's stratum, a row's part in the cell's mean, the cell's
    # part in the centre of the stratum, and what its squared distance from there counts for.
    stratum: Codes
    in_cell: Floats
    in_stratum: Floats
    vote: Floats

    @property
    def compared(self) -> np.ndarray:
        """Which cells have another beside them in their stratum."""
        return (self.in_stratum > 0) & (self.in_stratum < 1)

    def weighted(self, weights: Floats) -> "Layout":
        """With each constraint's votes times its weight."""
        return self._replace(vote=self.vote * weights[:, None])


def lay_out(stratum: Codes, cell: Codes, reduction: str) -> Layout:
    """Codes are [batches, constraints, rows]. Rows coded MISSING take no part.

    No stratum's code may pass the largest cell's. "sum" adds up all pairs of cells in all strata,
    as the paper does. "mean" averages them, a pair counting n_i * n_j / n_stratum, so that a small
    cell has a small vote and the scale stays fixed.
    """
    batches, constraints, rows = cell.shape
    if (last := cell.max()) > _SPARE_CELLS * rows:
        stratum, cell = (_renumber_each(codes) for codes in (stratum, cell))
        last = cell.max()
    # The first cell of each run takes the missing rows.
    shape = batches, constraints, last + 2
    count = batches * constraints * shape[2]
    starts = np.arange(-MISSING, count - MISSING, shape[2]).reshape(batches, constraints, 1)
    cell = cell + starts
    size = np.bincount(cell.ravel(), minlength=count).reshape(shape)
    size[..., 0] = 0
    stratum_of = np.zeros(count, dtype=np.int64)
    stratum_of[cell] = stratum + starts
    mass = np.minimum(size, 1.0 if reduction == "sum" else np.inf)
    stratum_mass = np.bincount(stratum_of, mass.ravel())[stratum_of].reshape(shape)
    in_stratum = mass / np.maximum(stratum_mass, 1)
    if reduction == "sum":
        vote = mass * stratum_mass
    else:
        twice_pairs = (size - size * in_stratum).sum(axis=-1, keepdims=True)
        # Any real pair counts at least 1/2.
        vote = size * (2 * (twice_pairs > 0) / np.maximum(twice_pairs, 0.5))
    return Layout(cell, stratum_of.reshape(shape), 1 / np.maximum(size, 1), in_stratum, vote)


def _renumber_each(codes: Codes) -> Codes:
    """From 0 up within each batch and constraint. MISSING stays."""
    runs = np.arange(codes[..., 0].size).reshape(*codes.shape[:2], 1)
    joint = renumber((codes + runs * (codes.max() + 2)).ravel() - MISSING).reshape(codes.shape)
    return np.where(codes == MISSING, MISSING, joint - joint.min(axis=-1, keepdims=True))
