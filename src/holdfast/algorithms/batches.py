"""Which rows a step trains on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, sizes
from holdfast.data.trainset import TrainSet

# With more domains or groups than a batch can give this many rows, each step draws some of them.
_LEAST_ROWS_EACH = 8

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
    return _draw(rows, np.ones(len(rows)), size, rng)


def weighted(weights: Callable[[TrainSet, Codes], Floats]) -> Sampler:
    """Rows in proportion to their weights."""

    def draw(train: TrainSet, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
        return _draw(rows, weights(train, rows), size, rng)

    return Sampler("balanced", draw)


balanced = weighted(lambda train, rows: train.weights[rows])


@sampler("even_domains")
def even_domains(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    return _evenly(rows, train.domain[rows], size, rng)


@sampler("even_groups")
def even_groups(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    return _evenly(rows, train.group[rows], size, rng)


@sampler("even_classes")
def even_classes(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Each class of each domain alike."""
    return _draw(
        rows, 1 / sizes(combine([train.y[rows], train.domain[rows]], len(rows))), size, rng
    )


def _evenly(rows: Codes, codes: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    """Endless batches with a run of rows from each code, drawn with replacement."""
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
    bounds = np.cumsum(weights)[:-1] * (draws / weights.sum())
    while True:
        drawn = rows[np.searchsorted(bounds, np.arange(draws) + rng.random(), side="right")]
        yield from rng.permutation(drawn).reshape(-1, size)
