"""Which rows a step trains on."""

from collections.abc import Iterator

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, sizes
from holdfast.data.trainset import Task

# With more domains or groups than a batch can give this many rows, each step draws some of them.
_LEAST_ROWS_EACH = 8


def plain(task: Task, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    return _draw(rows, np.ones(len(rows)), size, rng)


def balanced(
    task: Task, rows: Codes, size: int, rng: np.random.Generator, strength: float = 1.0
) -> Iterator[Codes]:
    """Rows in proportion to their balancing weights. One with a blank attribute counts 1."""
    assert task.tie is not None
    weights = task.tie.weights[rows]
    return _draw(rows, np.where(weights > 0, weights, 1.0) ** strength, size, rng)


def even_domains(task: Task, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    assert task.domain is not None
    return _evenly(rows, task.domain[rows], size, rng)


def even_groups(task: Task, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    assert task.group is not None
    return _evenly(rows, task.group[rows], size, rng)


def even_classes(task: Task, rows: Codes, size: int, rng: np.random.Generator) -> Iterator[Codes]:
    """Each class of each domain alike."""
    assert task.domain is not None
    return _draw(rows, 1 / sizes(combine([task.y[rows], task.domain[rows]], len(rows))), size, rng)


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
