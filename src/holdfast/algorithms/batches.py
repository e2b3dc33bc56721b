"""Which rows a step trains on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, resampled, sizes
from holdfast.data.data import TrainSet

# With more domains or groups than a batch can give this many rows, each step draws some of them.
_LEAST_ROWS_EACH = 8
# Weighted rows are repeated, about so many times on average, and then drawn alike.
_PASSES = 8

# From a training set, one fold's positions in it and the batch size, the positions of each step.
Batches = Callable[[TrainSet, Codes, int, np.random.Generator], Iterator[Codes]]


@dataclass(frozen=True)
class Sampler:
    # As sweeps record it.
    name: str
    draw: Batches

    def __call__(
        self, train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
    ) -> Iterator[Codes]:
        return self.draw(train, rows, size, rng)


def sampler(name: str) -> Callable[[Batches], Sampler]:
    return partial(Sampler, name)


@sampler("plain")
def plain(train: TrainSet, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    return _draw(rows, train.row_weights[rows], size, rng)


def weighted(weights: Callable[[TrainSet, Codes], Floats]) -> Sampler:
    """Rows in proportion to their weights."""

    def draw(train: TrainSet, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
        return _draw(rows, weights(train, rows), size, rng)

    return Sampler("balanced", draw)


balanced = weighted(lambda train, rows: train.row_weights[rows] * train.weights[rows])


@sampler("even_domains")
def even_domains(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    return _evenly(train, rows, train.domain, size, rng)


@sampler("even_groups")
def even_groups(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    return _evenly(train, rows, train.group, size, rng)


@sampler("even_classes")
def even_classes(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Each class of each domain alike."""
    cell, weights = combine([train.y[rows], train.domain[rows]], len(rows)), train.row_weights[rows]
    return _draw(rows, weights / sizes(cell, weights), size, rng)


def _evenly(
    train: TrainSet, rows: Codes, codes: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Endless batches with a run of rows from each code, drawn with replacement."""
    if np.ptp(weights := train.row_weights[rows]):
        rows = rows[resampled(weights / sizes(codes[rows], weights), _PASSES * len(rows), rng)]
    codes = codes[rows]
    ordered = rows[np.argsort(codes, kind="stable")]
    counts = np.unique(codes, return_counts=True)[1]
    starts = np.cumsum(counts) - counts
    slots = np.arange(size) * min(len(counts), max(size // _LEAST_ROWS_EACH, 2)) // size
    while True:
        drawn = rng.permutation(len(counts))[slots]
        yield ordered[starts[drawn] + rng.integers(counts[drawn])]


def _draw(rows: Codes, weights: Floats, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    """Endless batches. In each pass a row's count is within 1 of its share, so noise is low."""
    draws = size * max(len(rows) // size, 8)
    while True:
        drawn = rows[resampled(weights, draws, rng)]
        yield from rng.permutation(drawn).reshape(-1, size)
