"""What the report measures beyond accuracy. Each takes all models at once, ours first."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from holdfast.causal.constraints import Constraint
from holdfast.causal.independence import rake
from holdfast.data.guides import TrainingTie
from holdfast.data.values import positions
from holdfast.groups import MISSING, Cells, Codes, Floats, count
from holdfast.metrics.weighted import effective_rows
from holdfast.search.estimate import MIN_COVERAGE

# From the training tie, through none, to its reverse.
POWERS = np.linspace(1, -1, 21)

_BINS = 10
_ROWS_FOR_A_BIN = 30


class Calibration(NamedTuple):
    """Means over bins with as many rows each."""

    predicted: Floats
    observed: Floats
    # The mean gap between the two.
    error: float


class Sweep(NamedTuple):
    # [models, powers]. NaN where too much of the distribution has no rows.
    means: Floats
    # [powers]
    effective_rows: Floats


def violations(
    predictions: Floats, constraint: Constraint, codes: Mapping[str, Codes]
) -> Floats | None:
    """The share of the predictions' variance within strata that the attribute explains.

    It is less what chance would explain. Predictions are [models, rows, outputs].
    """
    if any(name not in codes for name in (constraint.attribute, *constraint.given)):
        return None
    cells = Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])
    known = cells.cell != MISSING
    if cells.vacuous or count(cells.cell) == known.sum():
        return None

    def variance_within(group: Codes) -> Floats:
        centred = predictions[:, known] - predictions[:, known].mean(axis=1, keepdims=True)
        totals = np.zeros((group.max() + 1, *centred[:, 0].shape))
        np.add.at(totals, group, centred.swapaxes(0, 1))
        means = (totals / np.bincount(group).clip(min=1)[:, None, None])[group].swapaxes(0, 1)
        return np.square(centred - means).sum((1, 2)) / (len(group) - count(group))

    in_cells, in_strata = variance_within(cells.cell[known]), variance_within(cells.stratum[known])
    return ((in_strata - in_cells) / in_strata.clip(min=1e-12)).clip(min=0)


def calibration(predicted: Floats, observed: Floats) -> Calibration:
    bins = int(np.clip(len(predicted) // _ROWS_FOR_A_BIN, 1, _BINS))
    parts = np.array_split(np.argsort(predicted, kind="stable"), bins)
    said, seen = (np.array([values[p].mean() for p in parts]) for values in (predicted, observed))
    return Calibration(said, seen, float(np.average(abs(said - seen), weights=[*map(len, parts)])))


def sweep_tie(
    outcomes: Floats, y: Codes, attribute: tuple[Codes, list[str]], tie: TrainingTie
) -> Sweep:
    """The mean of `outcomes`, [models, rows], with the training odds ratios raised to each power.

    Classes keep their shares in these rows, and the attribute its shares in training.
    """
    trained = np.array(tie.counts, dtype=float)
    value = positions(attribute[1], tie.values)[attribute[0]]
    known = (value != MISSING) & (y < trained.shape[1])
    cell = np.ravel_multi_index((value[known], y[known]), trained.shape)
    rows = np.bincount(cell, minlength=trained.size).reshape(trained.shape)
    totals = {
        1: trained.sum(axis=1, keepdims=True) / trained.sum(),
        0: rows.sum(axis=0, keepdims=True) / max(rows.sum(), 1),
    }
    means, effective = np.full((len(outcomes), len(POWERS)), np.nan), np.zeros(len(POWERS))
    for place, power in enumerate(POWERS):
        # Half a row keeps the reverse of an empty cell finite.
        weights = (rake((trained + 0.5) ** power, totals) / rows.clip(min=1)).ravel()[cell]
        if weights.sum() >= MIN_COVERAGE:
            means[:, place] = np.average(outcomes[:, known], axis=1, weights=weights)
            effective[place] = effective_rows(weights)
    return Sweep(means, effective)
