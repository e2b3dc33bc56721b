"""Columns that say which causes a row has, and the weights that even them out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, combine, sizes
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import factorize, positions, refuse

MAX_CAUSES = 100

_ABSENT = ["0", "false", "no", "n", "f", "absent"]
_PRESENT = ["1", "true", "yes", "y", "t", "present", "x"]
# A combination with fewer rows in a class gets that much less weight, or one row could rule all.
_ROWS_FOR_FULL_WEIGHT = 20
_ROUNDS = 20
# A combination that is this many times commoner in one class than in another tells them apart.
_TELLING_ODDS = 8


def read_causes(columns: Mapping[str, pd.Series]) -> Codes:
    """[rows, causes]: 1 where present, 0 where absent and MISSING where unknown."""
    if len(columns) > MAX_CAUSES:
        raise HoldfastError(f"{len(columns)} causes are named; the limit is {MAX_CAUSES}.")
    return np.column_stack([_read_cause(column) for column in columns.values()])


def _read_cause(column: pd.Series) -> Codes:
    codes, values = factorize(column)
    spelt, blank = positions(values, [*_ABSENT, *_PRESENT])[codes], codes == MISSING
    refuse(
        column,
        (spelt == MISSING) & ~blank,
        "but a cause is present or absent. Give each cause a column of 1 and 0, or yes and no",
    )
    present = (spelt >= len(_ABSENT)).astype(np.int64)
    # A column of ticks has blanks for no. Beside a written no, a blank means unknown.
    if present[~blank].all() or not blank.any():
        return present
    warn(
        f"The cause {column.name!r} is missing in {blank.sum()} of {len(blank)} rows. Their causes "
        "count as unknown; write 0 where it is absent."
    )
    return np.where(blank, MISSING, present)


def combinations(causes: np.ndarray) -> Codes:
    """A code for each row's set of causes. MISSING where one is unknown."""
    return combine(list(causes.T.astype(np.int64)), len(causes))


def interchangeable(causes: Codes, y: Codes) -> Codes:
    """Each row's combination, but MISSING for the rows that must keep their own weight.

    Having no cause, or the causes of another class, is true evidence about the label. Weighting up
    the few rows that go against it, which are often mislabelled, would remove that evidence.
    """
    combination = np.where(causes.any(axis=1), combinations(causes), MISSING)
    shares = _counts(combination, y) / np.bincount(y)
    usual = _TELLING_ODDS * shares[combination, y] > shares.max(axis=1)[combination]
    return np.where(usual, combination, MISSING)


def even_out(combination: Codes, y: Codes, weights: Floats, kept: Codes | None = None) -> Floats:
    """Rescale `weights` so that within a class each combination of causes weighs the same.

    Each class keeps its weight, and so does each cell of `kept`. Scaling for the two in turn keeps
    a tie removed that a product of separate weights would bring back.
    """
    group = combine([y, combination, np.where(weights > 0, 0, MISSING)], len(y))
    known, label = group != MISSING, np.where(group != MISSING, y, MISSING)
    votes = 1 / sizes(group).clip(min=_ROWS_FOR_FULL_WEIGHT)
    target = _mass(label, weights) * _mass(group, votes) / _mass(label, votes)
    scaled = weights
    for _ in range(1 if kept is None else _ROUNDS):
        scaled = np.where(known, scaled * target / _mass(group, scaled), scaled)
        if kept is not None:
            scaled = scaled * _mass(kept, weights) / _mass(kept, scaled)
    return scaled


def class_offsets(combination: Codes, y: Codes, weights: Floats) -> Floats:
    """log P(class | a row's causes) - log P(class) under `weights`, as [rows, classes].

    It is 0 where a combination lacks a class: there the causes rightly tell the label.
    """
    counts, known = _counts(combination, y), combination != MISSING
    mass = np.bincount(y, weights * known).clip(min=1e-12)
    prior = mass / mass.sum()
    shares = (counts + prior) / (counts.sum(axis=1, keepdims=True) + 1)
    mixed = (counts.min(axis=1) > 0)[combination] & known
    return np.log(shares / prior)[combination] * mixed[:, None]


def _counts(combination: Codes, y: Codes) -> Floats:
    """[combinations, classes], and a last row for MISSING."""
    counts = np.zeros((combination.max() + 2, y.max() + 1))
    np.add.at(counts, (combination, y), 1)
    return counts


def _mass(codes: Codes, weights: Floats) -> Floats:
    """For each row, the weight of all that share its code. Never 0."""
    return np.bincount(codes - MISSING, weights)[codes - MISSING].clip(min=1e-12)
