"""The pairs of rows that share a stratum, as square tiles of one size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.penalties.layout import Layout

_LONGEST_SIDE = 256
# Up to this many pairs, padding costs less than cutting strata up.
_FEW_PAIRS = 2**15


class Strips(NamedTuple):
    """The rows of each stratum, cut into strips of one length. Arrays are [strips, length]."""

    # Counted through all batches. Padding repeats a row of the stratum, with no weight.
    row: Codes
    cell: Codes
    # [3, strips, length]: a row's vote, its part in its cell's mean, and in its stratum's centre.
    weights: Floats
    # [strata]: how many strips each has.
    across: Codes

    def tiles(self, most_pairs: int) -> Iterator[Codes]:
        """The two strips of each tile, in lots of [2, tiles]."""
        lot = max(most_pairs // self.row.shape[1] ** 2, 1)
        last_strips, last_tiles = self.across.cumsum(), (self.across**2).cumsum()
        for start in range(0, last_tiles[-1], lot):
            tile = np.arange(start, min(start + lot, last_tiles[-1]))
            own = last_tiles.searchsorted(tile, side="right")
            from_last = np.divmod(last_tiles[own] - 1 - tile, self.across[own])
            yield last_strips[own] - 1 - np.array(from_last)


def cut_strips(layout: Layout) -> Strips | None:
    """A stratum of one cell has no strips. None if all are such."""
    constraints, rows = layout.cell.shape[-2:]
    cell = layout.run_on(layout.cell).ravel()
    entries = layout.compared.ravel()[cell].nonzero()[0]
    if not len(entries):
        return None
    stratum = layout.run_on(layout.stratum).ravel()[cell[entries]]
    entries = entries[stratum.argsort(kind="stable")]
    sizes = np.bincount(stratum)
    sizes = sizes[sizes.nonzero()]
    counted, ends = sizes.tolist(), sizes.cumsum()
    length = _length(counted)
    starts, across = ends - sizes, (sizes + (length - 1)) // length
    if length < max(counted):
        starts = (starts - (across.cumsum() - across) * length).repeat(across)
        starts, ends = starts + length * np.arange(len(starts)), ends.repeat(across)
    places, last = starts[:, None] + np.arange(length), ends[:, None] - 1
    entries = entries[np.minimum(places, last)]
    cell, in_cell = cell[entries], layout.in_cell
    by_cell = np.array([layout.vote * in_cell, in_cell, layout.in_stratum * in_cell])
    weights = by_cell.reshape(3, -1).take(cell, axis=1) * (places <= last)
    row = entries if constraints == 1 else entries // (constraints * rows) * rows + entries % rows
    return Strips(row, cell, weights, across)


def _length(sizes: list[int]) -> int:
    """That of the largest stratum, or an even part of it if small strata would be all padding."""
    largest = max(sizes)
    if len(sizes) * largest**2 <= _FEW_PAIRS:
        return largest
    longest = min(2 * math.hypot(*sizes) / math.sqrt(len(sizes)), _LONGEST_SIDE)
    return math.ceil(largest / math.ceil(largest / longest))
