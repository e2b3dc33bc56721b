"""Batches for the user's own loop."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from holdfast.api.arguments import whole_number
from holdfast.api.reweighting import read_coded_rows
from holdfast.causal.declaration import GraphSource

_ROWS_FOR_A_CELL = 4


class CellSampler:
    """A `batch_sampler` for a DataLoader that keeps rare cells filled, so the penalty sees them.

    Rows are drawn in proportion to `balancing_weights`, whose arguments these are, where the graph
    allows such weights. A rare combination of attributes and environment is then drawn more often,
    up to an equal share, until each of its classes has about four rows in a batch. A pass has as
    many rows as the data, and each pass is new. In several processes, give each its own `seed`.

    Examples:
        >>> from holdfast import CellSampler, load_census
        >>> train, _ = load_census()
        >>> sampler = CellSampler(train["income"], train[["sex"]], batch_size=128)
        >>> len(next(iter(sampler)))
        128
    """

    def __init__(
        self,
        y: Any,
        attributes: Any,
        shifts: Mapping[str, str] | None = None,
        *,
        batch_size: int,
        env: Any = None,
        graph: GraphSource | None = None,
        anti_causal: bool = False,
        seed: int = 0,
    ) -> None:
        self.batch_size = whole_number(batch_size, "batch_size", 1)
        self._rng = np.random.default_rng(whole_number(seed, "seed", 0))
        rows = read_coded_rows(y, attributes, shifts, env, graph, anti_causal, constrained=True)
        cell, weights = rows.groups(rows.graph.nuisances), rows.for_scoring.training_weights
        # All classes of a combination are raised alike. Raising one cell would make a new tie.
        kind = rows.partition(rows.graph.nuisances)
        in_cell, in_kind = (np.bincount(codes, weights) / weights.sum() for codes in (cell, kind))
        lift = np.ones(len(in_kind))
        np.maximum.at(lift, kind, _ROWS_FOR_A_CELL / self.batch_size / in_cell[cell])
        lift = lift.clip(max=(1 / len(in_kind) / in_kind).clip(min=1))
        self._cell, self._weights = cell, weights * lift[kind]

    def __len__(self) -> int:
        return math.ceil(len(self._cell) / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        rng, size = self._rng, self.batch_size
        order = np.lexsort((rng.random(len(self._cell)), self._cell))
        bounds = np.cumsum(self._weights[order])[:-1] * (size / self._weights.sum())
        for _ in range(len(self)):
            # One draw from each of `size` equal parts, so that every cell gets its share.
            places = bounds.searchsorted(np.arange(size) + rng.random(size), side="right")
            yield rng.permutation(order[places]).tolist()
