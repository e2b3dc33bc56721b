"""What the multi-cause datasets share: causes go together in training, and alone in the test."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Codes
from holdfast.bench.datasets.dataset import Dataset, Draw, Rows

SINGLE_CAUSE = 0.04


class Examples(NamedTuple):
    inputs: np.ndarray
    y: Codes
    # Which are present, as [rows, causes].
    causes: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(part[rows] for part in self))


class Splits(NamedTuple):
    train: Examples
    validation: Examples
    test: Examples


def multi_cause(
    draw: Callable[[Draw], Splits], causes: Sequence[str], classes: Sequence[str], **model: Any
) -> Dataset:
    return Dataset(
        lambda source: _domains(draw(source), source.rng),
        {},
        "rows with a single cause",
        batch_size=64,
        same_population=False,
        causes=tuple(causes),
        classes=tuple(classes),
        **model,
    )


def single_share(source: Draw, default: float = SINGLE_CAUSE) -> float:
    return default if source.single_cause is None else source.single_cause


def generated(
    source: Draw,
    classes: int,
    sizes: tuple[int, int, int],
    make: Callable[[int, Codes, np.ndarray], np.ndarray],
) -> Splits:
    """Splits of even classes and two causes. `make` gets a split's number, labels and causes."""
    splits, share = [], single_share(source)
    for split, (rows, alone) in enumerate(zip(sizes, (share, share, 1), strict=True)):
        position = np.arange(rows)
        y, lacking = position % classes, (position // classes + position % classes) % 2
        causes = np.ones((rows, 2), dtype=bool)
        causes[position, lacking] = position >= round(alone * rows)
        order = source.rng.permutation(rows)
        splits.append(Examples(make(split, y[order], causes[order]), y[order], causes[order]))
    return Splits(*splits)


def mostly_together(several: Codes, single: Codes, share: float) -> Codes:
    """As many rows as there can be, from the heads of both lists, with that share of `single`."""
    rows = min(
        len(part) / size for part, size in ((several, 1 - share), (single, share)) if size > 0
    )
    return np.concatenate([several[: round(rows * (1 - share))], single[: round(rows * share)]])


def _domains(splits: Splits, rng: np.random.Generator) -> list[Rows]:
    """Two training environments, then the test. The first has a quarter of the single causes."""
    seen = Examples(*map(np.concatenate, zip(splits.train, splits.validation, strict=True)))
    validates = np.arange(len(seen.y)) >= len(splits.train.y)
    single = seen.causes.sum(axis=1) == 1
    # Dealt in turn, so that each environment has its part of every split and class.
    turn = np.argsort(np.lexsort((rng.random(len(single)), seen.y, validates, single)))
    first = turn % np.where(single, 4, 2) == 0
    domains = [(seen.take(rows), validates[rows]) for rows in (first, ~first)]
    domains.append((splits.test, np.zeros(len(splits.test.y), dtype=bool)))
    return [Rows(inputs, y, y, {}, causes, held) for (inputs, y, causes), held in domains]
