"""The pairs of rows that share a stratum, as square tiles of one size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from holdfast.groups import Codes, Floats
from holdfast.penalties.layout import Layout

_LONGEST_SIDE = 256


class Tiles(NamedTuple):
    # [2, tiles, side]: the rows along each side, counted through all batches, and their cells.
    rows: Codes
    cells: Codes
    # [tiles]: the batch.
    batch: Codes
    # [3, tiles, side], 0 for padding. A pair counts the first, for its left row, times the second
    # or third, for its right row, as they share a cell or not.
    weights: Floats


def tiles(layout: Layout, most_pairs: int) -> Iterator[Tiles]:
    """In lots of about `most_pairs` pairs. A stratum of one cell has none."""
    _, constraints, rows = layout.cell.shape
    cell = layout.cell.ravel()
    entries = layout.compared.take(cell).nonzero()[0]
    if not len(entries):
        return
    stratum = layout.stratum.take(cell[entries])
    entries = entries[stratum.argsort(kind="stable")]
    sizes = np.bincount(stratum)
    sizes = sizes[sizes > 0]
    side, ends = _side(sizes), sizes.cumsum()
    across = -(-sizes // side)
    last_tiles = (across * across).cumsum()

    vote, in_stratum = layout.vote * layout.in_cell, layout.in_stratum * layout.in_cell
    by_cell = np.stack([vote, layout.in_cell - in_stratum, -in_stratum]).reshape(3, -1)
    cell, batch = cell[entries], entries // (constraints * rows)
    row = batch * rows + entries % rows
    lot = max(most_pairs // side**2, 1)
    for start in range(0, last_tiles[-1], lot):
        number = np.arange(start, min(start + lot, last_tiles[-1]))
        own = last_tiles.searchsorted(number, side="right")
        corners = np.array(np.divmod(last_tiles[own] - 1 - number, across[own])) * side
        places = (ends[own] - 1 - corners)[..., None] - np.arange(side)
        first = (ends - sizes)[own, None]
        real, places = places >= first, np.maximum(places, first)
        cells, sides = cell[places], [0, 1, 1]
        weights = by_cell[np.arange(3)[:, None, None], cells[sides]] * real[sides]
        yield Tiles(row[places], cells, batch[places[0, :, 0]], weights)


def _side(sizes: Codes) -> int:
    """That of the largest stratum, or an even part of it if small strata would be all padding."""
    largest, typical = int(sizes.max()), math.sqrt(sizes @ sizes / len(sizes))
    return math.ceil(largest / math.ceil(largest / min(2 * typical, _LONGEST_SIDE)))
